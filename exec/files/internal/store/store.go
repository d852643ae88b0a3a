// Package store lists and reads files, on disk or in S3.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Store reaches S3 only when it is given an s3:// path. It is safe for concurrent use.
type Store struct{ client func() (*client, error) }

// New returns a store that signs its requests with the given kind of credentials.
func New(credentials Credentials) *Store {
	return &Store{sync.OnceValues(func() (*client, error) { return connect(credentials) })}
}

const scheme = "s3://"

// IsRemote reports whether a path is in S3.
func IsRemote(path string) bool { return strings.HasPrefix(path, scheme) }

// Parallelism is how many files near a path are worth working on at once.
func Parallelism(path string) int {
	if IsRemote(path) {
		return 32
	}
	return runtime.GOMAXPROCS(0)
}

// Join returns the path of a name in a folder.
func Join(folder, name string) string {
	if IsRemote(folder) {
		return strings.TrimSuffix(folder, "/") + "/" + name
	}
	return filepath.Join(folder, name)
}

// Parent returns the folder that holds an absolute path, or false at the top of a disk or a bucket.
func Parent(path string) (string, bool) {
	if !IsRemote(path) {
		return filepath.Dir(path), filepath.Dir(path) != path
	}
	i := strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')
	return path[:i], i >= len(scheme)
}

// Absolute returns a path that does not depend on the working folder.
func Absolute(path string) (string, error) {
	if IsRemote(path) {
		return strings.TrimSuffix(path, "/"), nil
	}
	return filepath.Abs(path)
}

// FromURL returns the path for an absolute location in a table's metadata, as Hadoop and others spell those.
func FromURL(location string) (string, error) {
	switch protocol, rest, _ := strings.Cut(location, ":"); {
	case filepath.IsAbs(location):
		return location, nil
	case protocol == "file":
		return filepath.FromSlash("/" + strings.TrimLeft(strings.TrimPrefix(rest, "//localhost/"), "/")), nil
	case protocol == "s3" || protocol == "s3a" || protocol == "s3n":
		return "s3:" + rest, nil
	}
	return "", fmt.Errorf("%s is neither on this machine nor in S3", text.Redact(location))
}

// Blame names the path in an error once, and leaves out the system call.
func Blame(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", text.Redact(path), err)
}

// Object is one version of a file.
type Object struct {
	Path string
	Size int64
	// What tells this version from another, where that is known.
	info fs.FileInfo
	etag string
}

// OnDisk returns a file, at an absolute path, as a stat found it.
func OnDisk(path string, info fs.FileInfo) Object {
	return Object{Path: path, Size: info.Size(), info: info}
}

// RemoteFile reports whether a path names an object in S3 that is not empty, as the marker of a folder is.
func (s *Store) RemoteFile(ctx context.Context, path string) (Object, bool, error) {
	if !IsRemote(path) {
		return Object{}, false, nil
	}
	c, err := s.client()
	if err != nil {
		return Object{}, false, err
	}
	o, err := c.stat(ctx, path)
	// S3 refuses to say whether a key is missing to one who may not list it, and then listing gives the error.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return o, false, nil
	}
	return o, err == nil && o.Size > 0, err
}

// Names calls visit with the name of everything in a folder until it returns false. A folder that is not there is empty.
func (s *Store) Names(ctx context.Context, folder string, visit func(name string) bool) error {
	if IsRemote(folder) {
		prefix := Join(folder, "")
		return s.list(ctx, prefix, false, func(o Object) bool {
			name := strings.TrimSuffix(o.Path[len(prefix):], "/")
			return name == "" || visit(name)
		})
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	for _, entry := range entries {
		if !visit(entry.Name()) {
			break
		}
	}
	return err
}

// Objects lists everything in S3 whose path starts with a prefix, in order, but for the markers of folders.
func (s *Store) Objects(ctx context.Context, prefix string) (objects []Object, err error) {
	err = s.list(ctx, prefix, true, func(o Object) bool {
		if !strings.HasSuffix(o.Path, "/") {
			objects = append(objects, o)
		}
		return true
	})
	return objects, err
}

func (s *Store) list(ctx context.Context, prefix string, recursive bool, visit func(Object) bool) error {
	c, err := s.client()
	if err != nil {
		return err
	}
	return c.list(ctx, prefix, recursive, visit)
}

// ReadFile returns the whole of a file. Its error names the path.
func (s *Store) ReadFile(ctx context.Context, path string) (data []byte, err error) {
	defer func() { err = Blame(path, err) }()
	if !IsRemote(path) {
		return os.ReadFile(path)
	}
	c, err := s.client()
	if err != nil {
		return nil, err
	}
	return c.readAll(ctx, path)
}

// Range is some bytes of a file.
type Range struct{ Offset, Size int64 }

// Handle reads one version of a file, from one goroutine at a time.
type Handle interface {
	io.ReaderAt
	// Expect says what will be read: one group of ranges after another, and each range from its start to its end.
	Expect(groups ...[]Range)
	// Check returns an error if what was read may not have been the file's bytes.
	Check() error
	Close()
}

// Open opens a file, if it is still what it was.
func (s *Store) Open(ctx context.Context, o Object) (Handle, error) {
	if IsRemote(o.Path) {
		c, err := s.client()
		if err != nil {
			return nil, err
		}
		return newRemoteFile(ctx, c, o), nil
	}
	// The flag means nothing for a regular file. It saves the four system calls with which Go would set and then clear it.
	f, err := os.OpenFile(o.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, o.unchanged(nil, err)
	}
	handle := localFile{f, o}
	if err := handle.Check(); err != nil {
		handle.Close()
		return nil, err
	}
	return handle, nil
}

// Unchanged returns an error if a file on disk is no longer what it was. S3 is asked with each read instead.
func (o Object) Unchanged() error {
	if IsRemote(o.Path) {
		return nil
	}
	return o.unchanged(os.Stat(o.Path))
}

var (
	errChanged = errors.New("it has changed since the table was declared; declare the table again")
	errRemoved = errors.New("it has been removed since the table was declared; declare the table again")
	errMissing = errors.New("the table lists it, but it does not exist")
)

func (o Object) errGone() error {
	if o.info == nil && o.etag == "" {
		return errMissing
	}
	return errRemoved
}

func (o Object) errSize(size int64) error {
	if o.info == nil && o.etag == "" {
		return fmt.Errorf("it has %d bytes, but the table lists it with %d", size, o.Size)
	}
	return errChanged
}

// unchanged judges the result of a stat.
func (o Object) unchanged(now fs.FileInfo, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return o.errGone()
	case err != nil:
		return err
	case now.Size() != o.Size:
		return o.errSize(now.Size())
	case o.info != nil && (!os.SameFile(now, o.info) || !now.ModTime().Equal(o.info.ModTime())):
		return errChanged
	}
	return nil
}

type localFile struct {
	*os.File
	object Object
}

func (localFile) Expect(...[]Range) {}
func (f localFile) Check() error    { return f.object.unchanged(f.Stat()) }

// Close cannot lose anything of a file that was only read.
func (f localFile) Close() { _ = f.File.Close() }
