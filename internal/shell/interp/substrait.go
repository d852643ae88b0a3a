package interp

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

func (s *Session) importSubstrait(path string) (plan.Node, error) {
	data, err := readPlanFile(path)
	if err != nil {
		return nil, err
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
	return writePlanFile(export.Path, data)
}
