// Package iceberg finds the files of an Iceberg table's current snapshot, from its metadata file and its manifests.
package iceberg

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

// MetadataFolder is the folder that makes its parent an Iceberg table, if it holds a metadata file.
const MetadataFolder = "metadata"

const versionHint = "version-hint.text"

// metadataName matches the names that file system tables and catalogs give a metadata file: v3 and 00003-UUID.
var metadataName = regexp.MustCompile(`^v?(\d{1,18})(-[^.]+)?(\.gz)?\.metadata\.json(\.gz)?$`)

type metadata struct {
	FormatVersion   int               `json:"format-version"`
	UUID            string            `json:"table-uuid"`
	Location        string            `json:"location"`
	CurrentSchemaID int               `json:"current-schema-id"`
	Schemas         []*ice.Schema     `json:"schemas"`
	Specs           []spec            `json:"partition-specs"`
	Properties      map[string]string `json:"properties"`
	CurrentSnapshot *int64            `json:"current-snapshot-id"`
	Snapshots       []struct {
		ID           int64             `json:"snapshot-id"`
		ManifestList string            `json:"manifest-list"`
		Summary      map[string]string `json:"summary"`
	} `json:"snapshots"`
	// Version 1 may have only these.
	Schema *ice.Schema      `json:"schema"`
	Spec   []partitionField `json:"partition-spec"`
}

type spec struct {
	ID     int32            `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

type partitionField struct {
	Source    int    `json:"source-id"`
	ID        int    `json:"field-id"`
	Transform string `json:"transform"`
}

// ReadLatest returns the current snapshot of the table at an absolute path.
func ReadLatest(ctx context.Context, s *store.Store, root string) (*snapshot.Table, error) {
	path, err := latestMetadata(ctx, s, root)
	if err != nil {
		return nil, err
	}
	return Read(ctx, s, path)
}

// latestMetadata returns the path of a table's latest metadata file. Only a catalog knows which of two files of one
// version was committed, so that is an error.
func latestMetadata(ctx context.Context, s *store.Store, root string) (string, error) {
	folder := store.Join(root, MetadataFolder)
	versions, latest, hinted := map[int64][]string{}, int64(-1), false
	err := s.Names(ctx, folder, func(name string) bool {
		if match := metadataName.FindStringSubmatch(name); match != nil {
			version, _ := strconv.ParseInt(match[1], 10, 64) // 18 digits fit
			versions[version], latest = append(versions[version], name), max(latest, version)
		}
		hinted = hinted || name == versionHint
		return true
	})
	if err != nil {
		return "", store.Blame(folder, err)
	}
	if hinted {
		hint, err := s.ReadFile(ctx, store.Join(folder, versionHint))
		if err != nil {
			return "", err
		}
		// A number may lag behind a commit, which is the renaming of a file. A whole name can settle a tie.
		named := strings.TrimSuffix(strings.TrimSpace(string(hint)), ".metadata.json") + ".metadata.json"
		if slices.Contains(versions[latest], named) {
			return store.Join(folder, named), nil
		}
	}
	const advice = "name the current metadata file in place of the folder"
	if names := versions[latest]; len(names) != 1 {
		return "", fmt.Errorf("%s: the Iceberg table has %d latest metadata files (%s); %s", folder, len(names), strings.Join(names, ", "), advice)
	}
	// A table that was dropped and made again leaves its own, perhaps higher, versions behind.
	for _, names := range versions {
		var uuids []string
		for i := 0; len(names) > 1 && i < len(names); i++ {
			m, err := readMetadata(ctx, s, store.Join(folder, names[i]))
			if err != nil {
				return "", err
			}
			if uuids = append(uuids, m.UUID); m.UUID != uuids[0] {
				return "", fmt.Errorf("%s holds the metadata of several Iceberg tables; %s", folder, advice)
			}
		}
	}
	return store.Join(folder, versions[latest][0]), nil
}

func readMetadata(ctx context.Context, s *store.Store, path string) (*metadata, error) {
	data, err := s.ReadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	var text io.Reader = bytes.NewReader(data)
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		if text, err = gzip.NewReader(text); err != nil {
			return nil, store.Blame(path, err)
		}
	}
	var m metadata
	err = json.NewDecoder(text).Decode(&m)
	switch {
	case m.FormatVersion > 3:
		err = fmt.Errorf("the Iceberg table has format version %d, and versions up to 3 are supported", m.FormatVersion)
	case err != nil:
		err = fmt.Errorf("it cannot be read as Iceberg metadata: %w", err)
	}
	return &m, store.Blame(path, err)
}

func (m *metadata) currentSchema() (*ice.Schema, error) {
	for _, schema := range m.Schemas {
		if schema != nil && schema.ID == m.CurrentSchemaID {
			return schema, nil
		}
	}
	if m.Schema == nil {
		return nil, errors.New("it has no current schema")
	}
	return m.Schema, nil
}

// fieldsOf returns the fields of a partition spec, or none if there is no such spec.
func (m *metadata) fieldsOf(id int32) []partitionField {
	var fields []partitionField
	if i := slices.IndexFunc(m.Specs, func(s spec) bool { return s.ID == id }); i >= 0 {
		fields = slices.Clone(m.Specs[i].Fields)
	} else if m.Specs == nil {
		fields = slices.Clone(m.Spec)
	}
	for i := range fields {
		fields[i].ID = cmp.Or(fields[i].ID, 1000+i) // version 1 may leave them to be counted
	}
	return fields
}

// locator returns what finds the file for a location in the metadata. Locations are absolute, so in a table that was
// copied or moved to root they are taken to have moved with it.
func (m *metadata) locator(root string) func(location string) (string, error) {
	written := strings.TrimSuffix(m.Location, "/") + "/"
	home, foreign := store.FromURL(written)
	return func(location string) (string, error) {
		if rest, ok := strings.CutPrefix(location, written); ok && root != "" && m.Location != "" {
			return store.Join(root, rest), nil
		}
		path, err := store.FromURL(location)
		if rest, ok := strings.CutPrefix(path, home); ok && root != "" && m.Location != "" && foreign == nil {
			return store.Join(root, rest), nil
		}
		return path, err
	}
}
