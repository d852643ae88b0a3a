package exec

import "github.com/unshuffle-go/unshuffle/plan"

func derive(plan.Node) (map[plan.Node]plan.Properties, error) { return nil, nil }
