package distribution

import "fmt"

// Weights say what each thing that a plan does costs. Only their ratios matter.
type Weights struct {
	// Row is for each row that leaves its worker, and Byte for each of its bytes.
	Row, Byte float64
	// Work is for each row that a join looks up or gives. To hold or to aggregate a row takes twice as much.
	Work float64
	// Wait is for each row by which a node's largest partition exceeds a worker's fair share.
	Wait float64
}

// DefaultWeights count in rows moved: a row of 128 bytes costs two, and 32 look-ups cost one.
func DefaultWeights() Weights { return Weights{Row: 1, Byte: 1.0 / 128, Work: 1.0 / 32, Wait: 1.25} }

func (w Weights) check() error {
	const most = 1e12 // keeps the cost of any estimate finite
	for _, weight := range []float64{w.Row, w.Byte, w.Work, w.Wait} {
		if !(weight >= 0 && weight <= most) {
			return fmt.Errorf("a cost weight must be 0 to %g, not %g", most, weight)
		}
	}
	return nil
}
