package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/hive"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

// expansion is the files that a path stands for, in the order of their names.
type expansion struct {
	files    []*file
	isFolder bool
	// base is the folder, or the part of a glob before its first wildcard. It is empty for a file.
	base string
}

// below returns the part of a file's path that the path given left open.
func (e expansion) below(path string) string {
	if e.base == "" {
		return ""
	}
	return filepath.ToSlash(strings.TrimPrefix(path, e.base))
}

// expand refuses files that belong to a lake table, unless the path names just one.
func expand(ctx context.Context, s *store.Store, path string) (e expansion, err error) {
	switch {
	case path == "":
		return e, errors.New("a path is empty")
	case store.IsRemote(path):
		e, err = expandRemote(ctx, s, path)
	default:
		e, err = (&walker{ctx: ctx, store: s}).expand(path)
	}
	switch {
	case err != nil || len(e.files) > 0:
		return e, err
	case e.isFolder:
		return e, fmt.Errorf("%s: the folder holds no data files", path)
	}
	return e, fmt.Errorf("%s: no file matches", path)
}

// walker finds files on disk.
type walker struct {
	ctx   context.Context
	store *store.Store
	files []*file
}

func (w *walker) expand(path string) (e expansion, err error) {
	matches := []string{path}
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		e.isFolder, e.base = true, filepath.Clean(path)
	case err == nil:
	case !isPattern(path):
		return e, store.Blame(path, err)
	default:
		for e.base = filepath.Clean(path); isPattern(e.base) && !exists(e.base); {
			e.base = filepath.Dir(e.base)
		}
		if matches, err = glob(filepath.Clean(path)); err != nil {
			return e, store.Blame(path, err)
		}
	}
	plain := map[string]bool{}
	for _, match := range matches {
		absolute, err := filepath.Abs(match)
		if err == nil && e.base != "" {
			err = w.refuseInside(match, absolute, e.isFolder, plain)
		}
		if err == nil {
			err = w.collect(match, absolute, nil)
		}
		if err != nil {
			return e, err
		}
	}
	if e.files = w.files; e.base == "." {
		e.base = "./" // no path starts so, and all of it is below
	}
	return e, nil
}

func (w *walker) refuseInside(path, absolute string, followLink bool, plain map[string]bool) error {
	if followLink {
		if target, err := filepath.EvalSymlinks(absolute); err == nil {
			absolute = target
		}
	}
	return refuseInside(w.ctx, w.store, path, absolute, plain)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

// glob differs from filepath.Glob in three ways. A folder that exists is taken literally, brackets and all.
// Wildcards pass over what a folder listing would. And a folder that cannot be read is an error, not lost rows.
func glob(pattern string) ([]string, error) {
	if _, err := os.Lstat(pattern); err == nil || !isPattern(pattern) {
		return []string{pattern}, err
	}
	parents, err := glob(filepath.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var matches []string
	name := filepath.Base(pattern)
	for _, parent := range parents {
		if info, err := os.Stat(parent); err == nil && !info.IsDir() {
			continue
		}
		entries, err := os.ReadDir(parent)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			ok, err := matchesName(name, entry.Name(), !entry.Type().IsRegular())
			if err != nil {
				return nil, err
			}
			if ok {
				matches = append(matches, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return matches, nil
}

func matchesName(pattern, name string, isFolder bool) (bool, error) {
	ok, err := filepath.Match(pattern, name)
	return ok && (!isLitter(name, isFolder) || isLitter(pattern, isFolder)), err
}

// collect adds path, or the files below it. above holds the folders being walked, to stop at a loop of links.
func (w *walker) collect(path, absolute string, above []fs.FileInfo) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return store.Blame(path, err)
	case info.Mode().IsRegular():
		w.files = append(w.files, &file{path: path, store: w.store, object: store.OnDisk(absolute, info)})
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s: it is not a regular file, and a table is read more than once", path)
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		return fmt.Errorf("%s: it links to a folder that holds it", path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return store.Blame(path, err)
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isMarker(entry.Name()) }) {
		if err := refuseTable(w.ctx, w.store, path, path); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if isLitter(entry.Name(), !entry.Type().IsRegular()) {
			continue
		}
		if err := w.collect(filepath.Join(path, entry.Name()), filepath.Join(absolute, entry.Name()), append(above, info)); err != nil {
			return err
		}
	}
	return w.ctx.Err()
}

// isLitter reports whether a name is one that writers, editors and desktops leave beside data.
// A partition's folder is not, whatever its column and its value look like.
func isLitter(name string, isFolder bool) bool {
	if isFolder && hive.IsPartition(name) {
		return false
	}
	name = strings.ToLower(name)
	switch name {
	case "thumbs.db", "desktop.ini", "readme", "readme.txt":
		return true
	}
	switch filepath.Ext(name) {
	case ".crc", ".md":
		return true
	}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "~$") ||
		strings.HasSuffix(name, "~") || strings.HasSuffix(name, "_$folder$")
}
