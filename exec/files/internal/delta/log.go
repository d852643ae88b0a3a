// Package delta finds the current files of a Delta table, from its last checkpoint and the commits after it.
package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

// LogFolder is the folder that makes its parent a Delta table.
const LogFolder = "_delta_log"

// logName matches a commit, or a checkpoint: in one file, in a part of so many, or named by a UUID.
var logName = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10})|\.([0-9a-fA-F-]{36}))?\.(?:parquet|json))$`)

// An action is one line of a commit, or one row of a checkpoint. Those that do not change the rows are left out.
type action struct {
	Add      *fileAction `json:"add"`
	Remove   *fileAction `json:"remove"`
	Sidecar  *fileAction `json:"sidecar"`
	Metadata *metadata   `json:"metaData"`
	Protocol *protocol   `json:"protocol"`
}

type fileAction struct {
	Path            string          `json:"path"`
	Size            int64           `json:"size"`
	PartitionValues stringMap       `json:"partitionValues"`
	Stats           string          `json:"stats"`
	DeletionVector  *deletionVector `json:"deletionVector"`
}

type deletionVector struct {
	StorageType string `json:"storageType"`
	Location    string `json:"pathOrInlineDv"`
	Offset      int64  `json:"offset"`
}

type metadata struct {
	Format struct {
		Provider string `json:"provider"`
	} `json:"format"`
	Schema           string    `json:"schemaString"`
	PartitionColumns []string  `json:"partitionColumns"`
	Configuration    stringMap `json:"configuration"`
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	ReaderFeatures   []string `json:"readerFeatures"`
}

// stringMap reads a null as an empty string, which in a partition value means null too.
type stringMap map[string]string

// UnmarshalJSON also takes the list of entries that Arrow makes of a checkpoint's map.
func (m *stringMap) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*map[string]string)(m))
	}
	var entries []struct{ Key, Value string }
	*m = stringMap{}
	err := json.Unmarshal(data, &entries)
	for _, e := range entries {
		(*m)[e.Key] = e.Value
	}
	return err
}

// logFiles lists the files to replay: those of the last complete checkpoint, and then each later commit.
func logFiles(names []string) (checkpoint, commits []string, err error) {
	type checkpointID struct {
		version     int64
		parts, uuid string
	}
	found, committed := map[checkpointID][]string{}, map[int64]string{}
	start, latest := int64(-1), int64(-1)
	for _, name := range slices.Sorted(slices.Values(names)) {
		match := logName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 64)
		if err != nil {
			return nil, nil, fmt.Errorf("%s has too large a version", name)
		}
		if latest = version; match[2] != "" {
			committed[version] = name
			continue
		}
		id := checkpointID{version, match[3], match[4]}
		found[id] = append(found[id], name)
		if parts, _ := strconv.Atoi(id.parts); len(found[id]) == max(parts, 1) {
			start, checkpoint = version, found[id]
		}
	}
	if latest < 0 {
		return nil, nil, errors.New("it holds no commit")
	}
	for version := start + 1; version <= latest; version++ {
		if committed[version] == "" {
			return nil, nil, fmt.Errorf("commit %d is missing, and no complete checkpoint comes after it", version)
		}
		commits = append(commits, committed[version])
	}
	return checkpoint, commits, nil
}

// state is what replaying a log gives.
type state struct {
	protocol *protocol
	metadata *metadata
	files    []*fileAction // by path, which is decoded and absolute
}

func replay(ctx context.Context, s *store.Store, root string) (*state, error) {
	log := store.Join(root, LogFolder)
	var names []string
	err := s.Names(ctx, log, func(name string) bool {
		names = append(names, name)
		return true
	})
	if err != nil {
		return nil, store.Blame(log, err)
	}
	checkpoint, commits, err := logFiles(names)
	if err != nil {
		return nil, store.Blame(log, err)
	}
	all, err := readAll(ctx, s, log, slices.Concat(checkpoint, commits))
	if err != nil {
		return nil, err
	}
	var sidecars []string
	for _, actions := range all[:len(checkpoint)] {
		for i, a := range actions {
			// A checkpoint's removals only remember files for vacuum.
			if actions[i].Remove = nil; a.Sidecar != nil {
				name, err := url.PathUnescape(a.Sidecar.Path[strings.LastIndexByte(a.Sidecar.Path, '/')+1:])
				if err != nil {
					return nil, store.Blame(log, err)
				}
				sidecars = append(sidecars, name)
			}
		}
	}
	beside, err := readAll(ctx, s, store.Join(log, "_sidecars"), sidecars)
	if err != nil {
		return nil, err
	}
	current, err := apply(root, slices.Concat(beside, all))
	return current, store.Blame(log, err)
}

func apply(root string, versions [][]action) (*state, error) {
	// One path may be removed with one deletion vector and added with another.
	type identity struct {
		path   string
		vector deletionVector
	}
	current, live := &state{}, map[identity]*fileAction{}
	for _, actions := range versions {
		for _, a := range actions {
			if a.Protocol != nil {
				current.protocol = a.Protocol
			}
			if a.Metadata != nil {
				current.metadata = a.Metadata
			}
			for _, f := range []*fileAction{a.Remove, a.Add} {
				if f == nil {
					continue
				}
				var err error
				if f.Path, err = resolve(root, f.Path); err != nil {
					return nil, err
				}
				id := identity{path: f.Path}
				if f.DeletionVector != nil {
					id.vector = *f.DeletionVector
				}
				if delete(live, id); f == a.Add {
					live[id] = f
				}
			}
		}
	}
	if current.protocol == nil || current.metadata == nil {
		return nil, errors.New("it gives the table no protocol or no schema")
	}
	current.files = slices.SortedFunc(maps.Values(live), func(a, b *fileAction) int { return strings.Compare(a.Path, b.Path) })
	return current, nil
}

var absoluteURI = regexp.MustCompile(`^(/|[a-z][a-z0-9+.-]*:/)`)

// resolve turns a file's URI, which may be relative to the table, into its path.
func resolve(root, uri string) (string, error) {
	path, err := url.PathUnescape(uri)
	switch {
	case err != nil || path == "":
		return "", fmt.Errorf("the path %.200q of a file is not a URI", uri)
	case absoluteURI.MatchString(uri):
		return store.FromURL(path)
	}
	return store.Join(root, path), nil
}

func readAll(ctx context.Context, s *store.Store, folder string, names []string) ([][]action, error) {
	all := make([][]action, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.Parallelism(folder))
	for i, name := range names {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			path, decode := store.Join(folder, name), decodeCommit
			data, err := s.ReadFile(ctx, path)
			if err != nil {
				return err
			}
			if !strings.HasSuffix(name, ".json") {
				decode = decodeCheckpoint
			}
			all[i], err = decode(data)
			return store.Blame(path, err)
		})
	}
	return all, group.Wait()
}

func decodeCommit(data []byte) (actions []action, _ error) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var a action
		switch err := decoder.Decode(&a); {
		case errors.Is(err, io.EOF) && actions == nil:
			return nil, errors.New("the commit is empty")
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, fmt.Errorf("action %d is corrupt: %w", len(actions)+1, err)
		}
		actions = append(actions, a)
	}
}
