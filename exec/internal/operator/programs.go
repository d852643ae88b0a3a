package operator

import (
	"slices"
	"sync"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Programs compiles an operator's expressions once, however many partitions it has. The zero value is ready.
type Programs struct {
	mu       sync.Mutex
	compiled []compiled
}

type compiled struct {
	exprs   []plan.Expr
	columns []*plan.Column
	program *eval.Program
}

func (p *Programs) compile(exprs []plan.Expr, columns []*plan.Column) (*eval.Program, error) {
	if p == nil {
		return eval.Compile(exprs, columns)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.compiled {
		if slices.Equal(c.exprs, exprs) && slices.Equal(c.columns, columns) {
			return c.program, nil
		}
	}
	program, err := eval.Compile(exprs, columns)
	// An operator has only a few, unless it makes new columns each time that it spills.
	const most = 8
	if err == nil && len(p.compiled) < most {
		p.compiled = append(p.compiled, compiled{exprs, columns, program})
	}
	return program, err
}

func (p *Programs) predicate(condition plan.Expr, columns []*plan.Column) (*eval.Predicate, error) {
	program, err := p.compile([]plan.Expr{condition}, columns)
	if err != nil {
		return nil, err
	}
	return program.Predicate()
}
