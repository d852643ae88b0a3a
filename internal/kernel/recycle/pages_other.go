//go:build !linux

package recycle

func preferHugePages([]byte) {}
