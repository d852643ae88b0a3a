package interp

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

func (s *Session) importSubstrait(path string) (plan.Node, error) {
	data, err := readPlanFile(path)
	if err != nil {
		return nil, err
	}
	node, err := substrait.Import(data, substrait.Catalog{Tables: s.catalog.Tables, Functions: s.catalog.Functions, HashFunctions: s.catalog.HashFunctions})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return node, nil
}

func (s *Session) exportSubstrait(ctx context.Context, export *dsl.Export) error {
	optimize, encode, encodeJSON := s.optimize, substrait.Export, substrait.ExportJSON
	if export.Portable {
		optimize, encode, encodeJSON = rules.Rewrite, substrait.ExportPortable, substrait.ExportPortableJSON
	}
	optimized, err := optimize(ctx, export.Plan, s.optimizerOptions())
	if err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(export.Path), ".json") {
		encode = encodeJSON
	}
	data, err := encode(optimized)
	if err != nil {
		return err
	}
	return writePlanFile(export.Path, data)
}
