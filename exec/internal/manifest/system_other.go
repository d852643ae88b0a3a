//go:build !linux && !darwin

package manifest

import (
	"errors"
	"os"
)

const flushMode = os.O_RDWR // Windows flushes only what is open for writing

func exchange(string, string) error { return errors.ErrUnsupported }

func tryLock(*os.File) bool { return false }
