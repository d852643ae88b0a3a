package repl

import (
	"bytes"
	"context"
	"io"
	"time"
)

// interruptible gives up on a write that is still blocked shortly after an interrupt, as one to a pipe that nobody reads is.
type interruptible struct {
	ctx context.Context
	out io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	const grace = 200 * time.Millisecond
	data, done := bytes.Clone(p), make(chan error, 1) // an abandoned write must not keep the caller's buffer
	go func() {
		_, err := w.out.Write(data)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-w.ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			err = w.ctx.Err()
		}
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
