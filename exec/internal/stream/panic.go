package stream

import (
	"errors"
	"fmt"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// Recover, when deferred, turns a panic into an error that names what was running.
func Recover(err *error, what string) {
	switch v := recover().(type) {
	case nil:
	case error:
		if errors.Is(v, column.ErrTooLarge) {
			*err = fmt.Errorf("%s: %w", what, v)
		} else {
			*err = fmt.Errorf("%s panicked: %w", what, Failure(v))
		}
	default:
		*err = fmt.Errorf("%s panicked: %v", what, v)
	}
}
