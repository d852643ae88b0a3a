package spark

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/translate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// groupFiles puts together the files that store some columns alike, and that have the same values for those they lack.
// Spark reads a view's files by one schema, and would give nulls for a name that a file spells otherwise.
func groupFiles(ctx context.Context, source *files.Source, parts, ordinals []int, filter plan.Expr) ([]translate.FileGroup, error) {
	stored, err := source.StoredFiles(ctx, parts, ordinals, filter)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(stored, func(a, b files.StoredFile) int { return strings.Compare(a.Path, b.Path) })
	var groups []translate.FileGroup
	positions := map[string]int{}
	for _, f := range stored {
		url, err := hadoopURL(f.Path)
		if err != nil {
			return nil, err
		}
		var signature strings.Builder
		for i, field := range f.Fields {
			f.Fields[i] = arrow.Field{Name: field.Name, Type: typeOnSpark(field.Type)}
			fmt.Fprintf(&signature, "%q %v %v,", field.Name, f.Fields[i].Type, f.Values[i])
		}
		g, known := positions[signature.String()]
		if !known {
			g, groups = len(groups), append(groups, translate.FileGroup{Fields: f.Fields, Values: f.Values})
			positions[signature.String()] = g
		}
		groups[g].Paths = append(groups[g].Paths, url)
	}
	return groups, nil
}

// globEscapes keeps Hadoop from reading a file's name as a pattern.
var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func hadoopURL(file string) (string, error) {
	if name := path.Base(filepath.ToSlash(file)); name[0] == '_' || name[0] == '.' || strings.HasSuffix(name, "._COPYING_") {
		return "", fmt.Errorf("reading %s cannot run on Spark, which passes over a file with such a name", file)
	}
	if key, ok := strings.CutPrefix(file, "s3://"); ok {
		return "s3a://" + globEscapes.Replace(key), nil
	}
	// The scheme keeps a cluster from looking in its default file system.
	return "file:" + globEscapes.Replace(filepath.ToSlash(file)), nil
}

// typeOnSpark returns a stored type as a plan has it if Spark reads it as that, and else as it is.
func typeOnSpark(stored arrow.DataType) arrow.DataType {
	if canonical, err := plan.CanonicalType(stored); err == nil && !isForeign(stored) {
		return canonical
	}
	return stored
}

func isForeign(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.TimestampType:
		return t.Unit == arrow.Nanosecond
	case *arrow.Time32Type, *arrow.Time64Type, *arrow.Float16Type, *arrow.DurationType, arrow.ExtensionType:
		return true
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return isForeign(f.Type) })
	}
	return false
}
