package store

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sort"
	"sync"
)

// partBytes is the most that one request fetches ahead.
const partBytes = 4 << 20

// A part is the bytes of one request.
type part struct {
	Range
	group int
	// next continues the same range. It is fetched while this part is read.
	previous, next *part

	fetch *fetch // nil unless the bytes are held, or on their way
}

type fetch struct {
	done chan struct{}
	data []byte
	err  error
}

// remoteFile turns a decoder's many small reads into few requests, which run in parallel and ahead of it.
// It holds the first part of each range of two groups, and up to three parts of each range that is being read.
type remoteFile struct {
	ctx     context.Context
	cancel  context.CancelFunc
	fetches sync.WaitGroup
	client  *client
	object  Object

	parts   []*part   // by offset
	groups  [][]*part // in the order of reading
	current int
	err     error // the first read that failed
}

func newRemoteFile(ctx context.Context, c *client, o Object) *remoteFile {
	f := &remoteFile{client: c, object: o}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

func (f *remoteFile) Expect(groups ...[]Range) {
	f.parts, f.groups, f.current = nil, make([][]*part, len(groups)), -1
	for g, ranges := range groups {
		for _, r := range coalesce(ranges) {
			var previous *part
			for at, end := max(r.Offset, 0), min(r.Offset+r.Size, f.object.Size); at < end; at += partBytes {
				p := &part{Range: Range{at, min(partBytes, end-at)}, group: g, previous: previous}
				if previous != nil {
					previous.next = p
				}
				f.parts, f.groups[g], previous = append(f.parts, p), append(f.groups[g], p), p
			}
		}
	}
	slices.SortFunc(f.parts, func(a, b *part) int { return cmp.Compare(a.Offset, b.Offset) })
}

// coalesce joins the ranges that touch, while they fit one request.
func coalesce(ranges []Range) (joined []Range) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.Offset, b.Offset) }) {
		if n := len(joined) - 1; n >= 0 && joined[n].Offset+joined[n].Size == r.Offset && joined[n].Size+r.Size <= partBytes {
			joined[n].Size += r.Size
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func (f *remoteFile) start(p *part) {
	if p == nil || p.fetch != nil {
		return
	}
	started := &fetch{done: make(chan struct{}), data: make([]byte, p.Size)}
	p.fetch = started
	f.fetches.Go(func() {
		defer close(started.done)
		started.err = f.client.readAt(f.ctx, f.object, started.data, p.Offset)
	})
}

// advance fetches what follows a part that is about to be read, and drops what has been passed.
func (f *remoteFile) advance(p *part) {
	f.start(p)
	f.start(p.next)
	if p.previous != nil && p.previous.previous != nil {
		p.previous.previous.fetch = nil
	}
	if p.group <= f.current {
		return
	}
	for _, passed := range slices.Concat(f.groups[max(f.current, 0):p.group]...) {
		passed.fetch = nil
	}
	f.current = p.group
	for _, ahead := range slices.Concat(f.groups[p.group:min(p.group+2, len(f.groups))]...) {
		if ahead.previous == nil {
			f.start(ahead)
		}
	}
}

func (f *remoteFile) ReadAt(b []byte, offset int64) (n int, err error) {
	for want := min(int64(len(b)), f.object.Size-offset); int64(n) < want; {
		copied, err := f.readSome(b[n:want], offset+int64(n))
		if err != nil {
			f.err = cmp.Or(f.err, err)
			return n, err
		}
		n += copied
	}
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

func (f *remoteFile) readSome(b []byte, offset int64) (int, error) {
	i := sort.Search(len(f.parts), func(i int) bool { return f.parts[i].Offset > offset })
	if i == 0 || offset >= f.parts[i-1].Offset+f.parts[i-1].Size {
		if i < len(f.parts) {
			b = b[:min(int64(len(b)), f.parts[i].Offset-offset)]
		}
		return len(b), f.client.readAt(f.ctx, f.object, b, offset)
	}
	p := f.parts[i-1]
	f.advance(p)
	<-p.fetch.done
	if p.fetch.err != nil {
		return 0, p.fetch.err
	}
	return copy(b, p.fetch.data[offset-p.Offset:]), nil
}

// Check gives the cause of a failed read, which a decoder would report as a corrupt file.
func (f *remoteFile) Check() error { return f.err }

func (f *remoteFile) Close() {
	f.cancel()
	f.fetches.Wait()
}
