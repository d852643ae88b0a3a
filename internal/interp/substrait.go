package interp

import (
	"context"
	"errors"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

var errNoSubstrait = errors.New("this build has no Substrait support")

func (s *Session) importSubstrait(string) (plan.Node, error) { return nil, errNoSubstrait }

func (s *Session) exportSubstrait(context.Context, *dsl.Export) error { return errNoSubstrait }
