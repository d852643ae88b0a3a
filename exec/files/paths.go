package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// expand lists the files that a path stands for, in the order of their names.
func expand(path string) (files []string, isFolder bool, err error) {
	if path == "" {
		return nil, false, errors.New("a path is empty")
	}
	info, err := os.Stat(path)
	if err == nil {
		if files, err = collect(nil, path, nil); err == nil && len(files) == 0 {
			err = fmt.Errorf("%s: the folder holds no data files", path)
		}
		return files, info.IsDir(), err
	}
	if !isPattern(path) {
		return nil, false, pathError(path, err)
	}
	matches, err := glob(filepath.Clean(path))
	if err != nil {
		return nil, false, pathError(path, err)
	}
	for _, match := range matches {
		if files, err = collect(files, match, nil); err != nil {
			return nil, false, err
		}
	}
	if len(files) == 0 {
		return nil, false, fmt.Errorf("%s: no file matches", path)
	}
	return files, false, nil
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
			ok, err := filepath.Match(name, entry.Name())
			if err != nil {
				return nil, err
			}
			if ok && (!isLitter(entry.Name()) || isLitter(name)) {
				matches = append(matches, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return matches, nil
}

// collect appends path, or the files below it. above holds the folders being walked, to stop at a loop of links.
func collect(files []string, path string, above []fs.FileInfo) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, pathError(path, err)
	case info.Mode().IsRegular():
		return append(files, path), nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s: it is not a regular file, and a table is read more than once", path)
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		return nil, fmt.Errorf("%s: it links to a folder that holds it", path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	for _, entry := range entries {
		if isLitter(entry.Name()) {
			continue
		}
		if files, err = collect(files, filepath.Join(path, entry.Name()), append(above, info)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// isLitter reports whether a name is one that writers, editors and desktops leave beside data.
func isLitter(name string) bool {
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

// pathError names the path once, and leaves out the system call.
func pathError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
