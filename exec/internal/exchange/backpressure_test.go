package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
)

// These tests run under synctest, which fails at once on a deadlock or on a goroutine left behind.

var readOrders = map[string]func(t *testing.T, outputs []stream.Stream) [][]int64{
	"first to last": func(t *testing.T, outputs []stream.Stream) (keys [][]int64) {
		for _, s := range outputs {
			keys = append(keys, drain(t, s))
		}
		return keys
	},
	"last to first": func(t *testing.T, outputs []stream.Stream) [][]int64 {
		keys := make([][]int64, len(outputs))
		for i, s := range slices.Backward(outputs) {
			keys[i] = drain(t, s)
		}
		return keys
	},
	"all at once": func(t *testing.T, outputs []stream.Stream) [][]int64 {
		keys := make([][]int64, len(outputs))
		var readers sync.WaitGroup
		for i, s := range outputs {
			readers.Go(func() { keys[i] = drain(t, s) })
		}
		readers.Wait()
		return keys
	},
	"at random": func(t *testing.T, outputs []stream.Stream) [][]int64 {
		keys, random := make([][]int64, len(outputs)), rand.New(rand.NewPCG(3, 4))
		for left := len(outputs); left > 0; {
			i := random.IntN(len(outputs))
			if outputs[i] == nil {
				continue
			}
			batch, err := outputs[i].Read(t.Context())
			if err == nil {
				keys[i] = append(keys[i], keysOf(batch)...)
				batch.Release()
				continue
			}
			if !stream.IsEnd(err) {
				t.Error(err)
			}
			outputs[i].Close()
			outputs[i], left = nil, left-1
		}
		return keys
	},
}

func openAll(x *Exchange) []stream.Stream {
	outputs := make([]stream.Stream, x.Mapping.Targets())
	for i := range outputs {
		outputs[i] = x.Open(i)
	}
	return outputs
}

func TestNoDeadlockAtCapacityOne(t *testing.T) {
	slow.Skip(t)
	points := []int64{250, 500, 750}
	skews := map[string]func(input int, u float64) float64{
		"even":            func(_ int, u float64) float64 { return u },
		"one heavy":       func(_ int, u float64) float64 { return 1 - u*u*u*u*u*u },
		"input by output": func(input int, u float64) float64 { return (float64(4-input) + u) / 5 },
	}
	for skewName, skew := range skews {
		for readName, read := range readOrders {
			for _, mode := range []string{"arrival", "in order", "merge", "merge of cuts"} {
				for _, limit := range []int64{0, 4000} {
					t.Run(fmt.Sprint(skewName, "/", readName, "/", mode, "/", limit), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) {
							merges, random := strings.HasPrefix(mode, "merge"), rand.New(rand.NewPCG(1, 2))
							keys, want := make([][]int64, 5), make([][]int64, 4)
							for i := range keys {
								for range 600 {
									keys[i] = append(keys[i], int64(1000*skew(i, random.Float64())))
								}
								if merges {
									slices.Sort(keys[i])
								}
								for _, k := range keys[i] {
									want[min(k/250, 3)] = append(want[min(k/250, 3)], k)
								}
							}
							env, routing := testEnv(t, limit), byRange(points...)
							routing.Sorted = mode == "merge of cuts"
							config := Config{Inputs: keyInputs(env.Allocator, 20, keys...), Mapping: layout.AllToAll(5, 4), Routing: routing, InOrder: mode == "in order"}
							if merges {
								config.Merge = mergeKeys
							}
							x := start(t, env, config)
							for i, got := range read(t, openAll(x)) {
								if mode == "arrival" {
									slices.Sort(got)
								}
								if mode != "in order" {
									slices.Sort(want[i])
								}
								if !slices.Equal(got, want[i]) {
									t.Errorf("output %d has %d rows, not the %d wanted in order", i, len(got), len(want[i]))
								}
							}
							if x.RowsRouted() != 3000 {
								t.Errorf("%d rows were routed", x.RowsRouted())
							}
							if spilled := env.Spill.Bytes() > 0; spilled && limit == 0 || !spilled && limit > 0 && readName == "last to first" {
								t.Errorf("spilled %d bytes", env.Spill.Bytes())
							}
						})
					})
				}
			}
		}
	}
}

// stall makes some inputs wait for ever once they have given their batches.
func stall(in *inputs, stalled ...int) *inputs {
	read := in.read
	in.read = func(ctx context.Context, input, n int) (arrow.RecordBatch, error) {
		batch, err := read(ctx, input, n)
		if stream.IsEnd(err) && slices.Contains(stalled, input) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return batch, err
	}
	return in
}

func TestAnOutputEndsWhileUnrelatedInputsStall(t *testing.T) {
	source := splits(10, 20, 30, 40, 50)
	for name, points := range map[string][]int64{"group": {40}, "crossing": {5, 15, 25, 35, 45, 55}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := testEnv(t, 0)
				// More inputs stall than the exchange reads at once.
				in := stall(keyInputs(env.Allocator, 3, nil, nil, nil, nil, sequence(40, 50), sequence(50, 60)), 0, 1, 2, 3)
				x := start(t, env, Config{Inputs: in, Mapping: layout.Relate(source, splits(points...)).Mapping, Routing: byRange(points...)})
				ctx, cancel := context.WithCancel(t.Context())
				var stuck sync.WaitGroup
				for i := range len(points) {
					stuck.Go(func() { _, _ = readKeys(ctx, x.Open(i)) })
				}
				synctest.Wait()
				if got, want := drain(t, x.Open(len(points))), sequence(int(points[len(points)-1]), 60); !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
				cancel()
				stuck.Wait()
			})
		})
	}
}

func TestAFewRowsArriveFromAnInputThatThenStalls(t *testing.T) {
	for _, rows := range []int{2, stream.BatchRows / 2} { // as a segment, and in a builder
		synctest.Test(t, func(t *testing.T) {
			env := testEnv(t, 0)
			x := start(t, env, Config{Inputs: stall(keyInputs(env.Allocator, rows, sequence(0, rows)), 0), Mapping: layout.AllToAll(1, 2), Routing: byRange(1)})
			out := x.Open(0)
			defer out.Close()
			batch := must(out.Read(t.Context()))
			defer batch.Release()
			if !slices.Equal(keysOf(batch), []int64{0}) {
				t.Errorf("got %v", keysOf(batch))
			}
		})
	}
}

func endless(env Env) *inputs {
	return &inputs{read: func(context.Context, int, int) (arrow.RecordBatch, error) {
		return keyBatch(env.Allocator, sequence(0, stream.BatchRows)), nil
	}}
}

func TestInputsWaitForAReaderAndStopWithTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := testEnv(t, 0)
		in := endless(env)
		x := start(t, env, Config{Inputs: in, Mapping: layout.AllToAll(10, 2), Routing: byRange(4000)})
		out := x.Open(0)
		must(out.Read(t.Context())).Release()
		synctest.Wait()
		if n := in.batches.Load(); n > 6 { // each of two inputs fills a batch and part of the next
			t.Errorf("%d batches were read for one", n)
		}
		out.Close()
		x.Skip(1)
		synctest.Wait()
		if in.open.Load() != 0 || in.opened.Load() != 2 || in.skipped.Load() != 8 || env.Budget.Used() != 0 {
			t.Errorf("%d inputs open, %d opened, %d skipped, %d bytes held", in.open.Load(), in.opened.Load(), in.skipped.Load(), env.Budget.Used())
		}
	})
}

func TestASortedInputEndsEachOutputAsItPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, routing := testEnv(t, 0), byRange(10, 20)
		routing.Sorted = true
		x := start(t, env, Config{Inputs: stall(keyInputs(env.Allocator, 4, sequence(0, 22)), 0), Mapping: layout.AllToAll(1, 3), Routing: routing})
		for i := range 2 {
			if got := drain(t, x.Open(i)); !slices.Equal(got, sequence(10*i, 10*i+10)) {
				t.Errorf("output %d: %v", i, got)
			}
		}
	})
}

type fullDisk struct{ io.ReaderAt }

func (fullDisk) WriteAt([]byte, int64) (int, error) { return 0, syscall.ENOSPC }
func (fullDisk) Close() error                       { return nil }

func TestAFailureReachesEveryOutput(t *testing.T) {
	broken := errors.New("broken input")
	for want, fault := range map[string]func() error{
		"broken input":            func() error { return broken },
		"panicked: out of range":  func() error { panic("out of range") },
		"no space left on device": nil,
	} {
		for _, sampled := range []bool{false, true} {
			t.Run(fmt.Sprint(want, sampled), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					env := testEnv(t, 1<<20)
					env.Spill = stream.NewSpillTo(env.Allocator, func() (stream.File, error) { return fullDisk{}, nil })
					in := endless(env)
					read := in.read
					in.read = func(ctx context.Context, input, n int) (arrow.RecordBatch, error) {
						if n == 2 && fault != nil {
							return nil, fault()
						}
						return read(ctx, input, n)
					}
					config := Config{Inputs: in, Mapping: layout.AllToAll(3, 3), Routing: byRange(100, 1<<40)}
					if sampled {
						config.Routing = &Sampled{Keys: firstColumn, Ordering: ascending}
					}
					x := start(t, env, config)
					for i := 2; i >= 0; i-- {
						if _, err := readKeys(t.Context(), x.Open(i)); err == nil || !strings.Contains(err.Error(), want) {
							t.Errorf("output %d: %v", i, err)
						}
					}
				})
			})
		}
	}
}

func TestManyInputsAreNotOpenAtOnce(t *testing.T) {
	slow.Skip(t)
	const n = 5000 // more than mergeWidth squared
	for name, config := range map[string]Config{
		"gather":     {Mapping: layout.AllToAll(n, 1), InOrder: true},
		"merge":      {Mapping: layout.AllToAll(n, 1), Merge: mergeKeys},
		"all to all": {Mapping: layout.AllToAll(n, n), Routing: byRange(sequence(1, n)...)},
		"sampled":    {Mapping: layout.AllToAll(n, n), Routing: &Sampled{Keys: firstColumn, Ordering: ascending}},
	} {
		t.Run(name, func(t *testing.T) {
			env := testEnv(t, 0)
			in := keyInputs(env.Allocator, 1, slices.Collect(slices.Chunk(sequence(0, n), 1))...)
			config.Inputs = in
			got := readOrders["first to last"](t, openAll(start(t, env, config)))
			if !slices.Equal(slices.Concat(got...), sequence(0, n)) {
				t.Error("the rows are not all there in order")
			}
			if in.mostOpen > mergeWidth+2 {
				t.Errorf("%d inputs were open at once", in.mostOpen)
			}
		})
	}
}
