package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Staging is a folder in the making. It is built beside its target, so that one rename can put it in place.
type Staging struct {
	shown, target string
	overwrite     bool
	root          string   // holds Dir, and after the commit the old contents
	lock          *os.File // tells a later write that this one is alive
}

// Stage checks that a folder may be written, and prepares to write it. The caller must call [Staging.Close].
func Stage(folder string, overwrite bool) (_ *Staging, err error) {
	s := &Staging{shown: folder, overwrite: overwrite}
	if s.target, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(s.target); err == nil {
		s.target = resolved
	}
	if isWorkingFolder(s.target) {
		return nil, fmt.Errorf("cannot write %s: it is the working folder, and a write replaces its folder whole; name a new folder inside it", folder)
	}
	if _, err := s.checkReplaceable(s.target); err != nil {
		return nil, err
	}
	if err := s.create(); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot write %s: %w", folder, err)
	}
	return s, nil
}

func isWorkingFolder(path string) bool {
	target, err := os.Stat(path)
	here, _ := os.Stat(".")
	return err == nil && os.SameFile(target, here)
}

func (s *Staging) create() (err error) {
	parent, prefix := filepath.Dir(s.target), fmt.Sprintf(".%.50s.unshuffle-staging-", filepath.Base(s.target))
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	removeAbandoned(parent, prefix)
	if s.root, err = os.MkdirTemp(parent, prefix); err != nil {
		return err
	}
	if s.lock, err = os.Open(s.root); err != nil {
		return err
	}
	tryLock(s.lock)
	return os.Mkdir(s.Dir(), 0o777)
}

// removeAbandoned removes what killed writes left. A write makes its Dir only once it holds its lock.
func removeAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		other := Staging{root: filepath.Join(parent, entry.Name())}
		_, begun := os.Stat(other.Dir())
		_, setAside := os.Stat(other.aside())
		if begun != nil || setAside == nil {
			continue
		}
		if lock, err := os.Open(other.root); err == nil {
			if tryLock(lock) {
				_ = os.RemoveAll(other.root)
			}
			_ = lock.Close()
		}
	}
}

// Dir is the absolute path of the empty folder to write the files in.
func (s *Staging) Dir() string { return filepath.Join(s.root, "new") }

// aside is where the old folder waits, on a system that cannot swap two folders at once.
func (s *Staging) aside() string { return filepath.Join(s.root, "old") }

// Close removes the staged files, or after a commit the files that they replaced.
func (s *Staging) Close() {
	if s.root != "" {
		_ = os.RemoveAll(s.root)
	}
	if s.lock != nil {
		_ = s.lock.Close()
	}
}

// checkReplaceable refuses a folder that holds anything but an earlier write. It returns nil, nil if there is none.
func (s *Staging) checkReplaceable(folder string) (fs.FileInfo, error) {
	info, err := os.Lstat(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot write %s: %w", s.shown, err)
	case !info.IsDir():
		return nil, fmt.Errorf("cannot write %s: it exists and is not a folder", s.shown)
	}
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) == 0 {
		return info, err
	}
	if !s.overwrite {
		return nil, fmt.Errorf("cannot write %s: the folder is not empty; add overwrite to replace an earlier write", s.shown)
	}
	record, err := Read(folder)
	if err != nil {
		return nil, fmt.Errorf("cannot overwrite %s: %w", s.shown, err)
	}
	written := map[string]int64{}
	if record != nil {
		for _, f := range record.files() {
			written[f.Name] = f.Bytes
		}
	}
	for _, entry := range entries {
		size, listed := written[entry.Name()]
		found, err := entry.Info()
		if entry.Name() != Name && (err != nil || !listed || !found.Mode().IsRegular() || found.Size() != size) {
			return nil, fmt.Errorf("cannot overwrite %s: it holds %s, which no earlier write put there", s.shown, entry.Name())
		}
	}
	return info, nil
}

// Commit completes the record from what is in Dir, stores it, and puts Dir in the target's place.
// It heeds ctx up to that rename, so an error always means that nothing was written.
func (s *Staging) Commit(ctx context.Context, record *Record) error {
	if err := s.seal(record); err != nil {
		return fmt.Errorf("cannot write %s: %w", s.shown, err)
	}
	old, err := s.checkReplaceable(s.target)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if old == nil {
		err = os.Rename(s.Dir(), s.target)
	} else if err = os.Chmod(s.Dir(), old.Mode()); err == nil {
		err = s.swap()
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", s.shown, err)
	}
	if _, err := s.checkReplaceable(s.Dir()); err != nil { // something arrived since the last look
		if undo := s.swap(); undo != nil {
			err, s.root = fmt.Errorf("%w; the old folder is now in %s", err, s.root), ""
		}
		return err
	}
	_ = flush(filepath.Dir(s.target)) // not every system can flush a folder
	return nil
}

// swap exchanges Dir and the target.
func (s *Staging) swap() error {
	if exchange(s.Dir(), s.target) == nil {
		return nil
	}
	if err := os.Rename(s.target, s.aside()); err != nil {
		return err
	}
	if err := os.Rename(s.Dir(), s.target); err != nil {
		if undo := os.Rename(s.aside(), s.target); undo != nil {
			err, s.root = fmt.Errorf("%w; the old folder is now %s", err, s.aside()), ""
		}
		return err
	}
	return os.Rename(s.aside(), s.Dir())
}

// seal makes the staged folder complete and durable, so that a crash after the rename cannot leave empty files.
func (s *Staging) seal(record *Record) error {
	entries, err := os.ReadDir(s.Dir())
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, f := range record.files() {
		listed[f.Name] = true
	}
	for _, entry := range entries {
		if !listed[entry.Name()] {
			record.Others = append(record.Others, File{Name: entry.Name()})
		}
	}
	for _, f := range record.files() {
		path := filepath.Join(s.Dir(), f.Name)
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		f.Bytes = info.Size()
		if err := flush(path); err != nil {
			return err
		}
	}
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(s.Dir(), Name)
	if err := os.WriteFile(path, append(data, '\n'), 0o666); err != nil {
		return err
	}
	_ = flush(s.Dir())
	return flush(path)
}

func flush(path string) error {
	f, err := os.OpenFile(path, flushMode, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
