package repl

import (
	"io"
	"sync"
	"time"
)

// Progress shows a status line on a terminal while a script runs and prints nothing.
type Progress struct {
	terminal io.Writer

	mutex     sync.Mutex
	shown     bool
	midLine   bool // output has left the cursor within a line
	lastWrite time.Time
}

const quietBeforeProgress = time.Second

// NewProgress returns a status line on a terminal.
func NewProgress(terminal io.Writer) *Progress { return &Progress{terminal: terminal} }

// Share returns a writer for other output to the same terminal, which clears the status line first.
func (p *Progress) Share(out io.Writer) io.Writer { return sharedWriter{p, out} }

type sharedWriter struct {
	progress *Progress
	out      io.Writer
}

func (w sharedWriter) Write(data []byte) (int, error) {
	p := w.progress
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.show("")
	p.lastWrite, p.midLine = time.Now(), len(data) > 0 && data[len(data)-1] != '\n'
	return w.out.Write(data)
}

func (p *Progress) show(status string) {
	if p.shown || status != "" {
		_, _ = io.WriteString(p.terminal, "\r\x1b[K"+status) // losing a status line harms nothing
	}
	p.shown = status != ""
}

// During calls run, and meanwhile shows what status returns. A nil Progress shows nothing.
func (p *Progress) During(status func() string, run func() error) error {
	if p == nil {
		return run()
	}
	p.lastWrite = time.Now()
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(quietBeforeProgress / 5); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			p.mutex.Lock()
			if !p.midLine && time.Since(p.lastWrite) >= quietBeforeProgress {
				p.show(status())
			}
			p.mutex.Unlock()
		}
	})
	err := run()
	close(done)
	ticking.Wait()
	p.show("")
	return err
}
