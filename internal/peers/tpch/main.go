//go:build unix

// Tpch is Unshuffle's side of the TPC-H section of make bench-peers.
//
//	tpch [-cpuprofile FILE] plan|run SCRIPT PLAN...
//
// SCRIPT declares the tables. For each PLAN, in Substrait or in a .sql file, it prints one line of JSON: the least time that planning
// takes, or the time of one run with its rows.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

const planningRounds = 30

type measurement struct {
	Seconds    float64    `json:"seconds"`
	CPUSeconds float64    `json:"cpu_seconds"`
	Rows       [][]string `json:"rows"`
}

func main() {
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if err := measureAll(context.Background(), *profile, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func measureAll(ctx context.Context, profile string, args []string) error {
	if len(args) < 3 || args[0] != "plan" && args[0] != "run" {
		return errors.New("usage: tpch [-cpuprofile FILE] plan|run SCRIPT PLAN [PLAN ...]")
	}
	p, err := newPlanner(ctx, args[1])
	if err != nil {
		return err
	}
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	measure := p.timeRun
	if args[0] == "plan" {
		measure = p.timePlanning
	}
	for _, path := range args[2:] {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		p.isSQL = filepath.Ext(path) == ".sql"
		m, err := measure(ctx, data)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type planner struct {
	catalog substrait.Catalog
	options rules.Options
	isSQL   bool
}

// newPlanner takes the tables and the settings that a script leaves.
func newPlanner(ctx context.Context, path string) (*planner, error) {
	script, err := interp.LoadScript(path)
	if err != nil {
		return nil, err
	}
	p := &planner{}
	session := interp.New(interp.Options{Optimize: func(_ context.Context, scan plan.Node, options rules.Options) (plan.Node, error) {
		p.catalog.Tables, p.options = append(p.catalog.Tables, scan.(*plan.Scan).Table()), options
		return scan, nil
	}})
	if err := session.Run(ctx, script, io.Discard); err != nil {
		return nil, err
	}
	for _, name := range session.Names() {
		if _, err := session.Physical(ctx, "scan "+name); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *planner) plan(ctx context.Context, data []byte) (plan.Node, error) {
	var logical plan.Node
	var err error
	if p.isSQL {
		logical, err = dsl.ParseSQL(string(data), dsl.Catalog{Tables: p.catalog.Tables})
	} else {
		logical, err = substrait.Import(data, p.catalog)
	}
	if err != nil {
		return nil, err
	}
	return rules.Optimize(ctx, logical, p.options)
}

func (p *planner) timePlanning(ctx context.Context, data []byte) (measurement, error) {
	least := time.Hour
	for range planningRounds {
		start := time.Now()
		if _, err := p.plan(ctx, data); err != nil {
			return measurement{}, err
		}
		least = min(least, time.Since(start))
	}
	return measurement{Seconds: least.Seconds()}, nil
}

func (p *planner) timeRun(ctx context.Context, data []byte) (m measurement, err error) {
	start, startCPU := time.Now(), cpuTime()
	physical, err := p.plan(ctx, data)
	if err != nil {
		return m, err
	}
	result, err := exec.Run(ctx, physical, exec.Options{Allocator: recycle.Allocator{}})
	if err != nil {
		return m, err
	}
	defer result.Release()
	m.Rows = [][]string{}
	for result.Next() {
		rows := make([][]string, result.RecordBatch().NumRows())
		for _, column := range result.RecordBatch().Columns() {
			format := eval.NewFormatter(column)
			for i := range rows {
				rows[i] = append(rows[i], string(format(nil, i)))
			}
		}
		m.Rows = append(m.Rows, rows...)
	}
	m.Seconds, m.CPUSeconds = time.Since(start).Seconds(), (cpuTime() - startCPU).Seconds()
	return m, result.Err()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
