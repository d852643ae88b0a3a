package repl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const historyLimit = 1000

// historyFile keeps one entry a line. Readline's own file will not do: it is
// created readable by everyone, and again whenever it is trimmed.
type historyFile string

// load returns the latest entries, and trims a file that has grown to twice the limit.
func (h historyFile) load() ([]string, error) {
	content, err := os.ReadFile(string(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	all := slices.Collect(strings.Lines(string(content)))
	latest := all[max(0, len(all)-historyLimit):]
	if len(all) > 2*historyLimit {
		err = h.write(os.O_TRUNC, strings.Join(latest, ""))
	}
	entries := make([]string, len(latest))
	for i, line := range latest {
		entries[i] = strings.TrimSuffix(line, "\n")
		if unquoted, err := strconv.Unquote(entries[i]); err == nil && line[0] == '"' {
			entries[i] = unquoted
		}
	}
	return entries, err
}

func (h historyFile) add(entry string) error {
	if strings.ContainsAny(entry, "\r\n") || strings.HasPrefix(entry, `"`) {
		entry = strconv.Quote(entry)
	}
	return h.write(os.O_APPEND, entry+"\n")
}

func (h historyFile) write(mode int, content string) error {
	if err := os.MkdirAll(filepath.Dir(string(h)), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(string(h), os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		if err := file.Chmod(0o600); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
