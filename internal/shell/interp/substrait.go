package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

const maxSubstraitBytes = 64 << 20

func (s *Session) importSubstrait(path string) (plan.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSubstraitBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(data) > maxSubstraitBytes {
		return nil, fmt.Errorf("%s: a Substrait plan may have at most %d MiB", path, maxSubstraitBytes>>20)
	}
	node, err := substrait.Import(data, substrait.Catalog{Tables: s.catalog.Tables, Functions: s.catalog.Functions})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return node, nil
}

func (s *Session) exportSubstrait(ctx context.Context, export *dsl.Export) error {
	physical, err := s.optimize(ctx, export.Plan, s.optimizerOptions())
	if err != nil {
		return err
	}
	encode := substrait.Export
	if strings.EqualFold(filepath.Ext(export.Path), ".json") {
		encode = substrait.ExportJSON
	}
	data, err := encode(physical)
	if err != nil {
		return err
	}
	return os.WriteFile(export.Path, data, 0o666)
}
