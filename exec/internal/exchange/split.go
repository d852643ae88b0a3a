package exchange

import (
	"github.com/apache/arrow-go/v18/arrow"
)

// Split calls visit with each of so many partitions to which a routing sends rows of a batch, and with those rows
// in ascending order. It moves none. all counts from 0 through the batch, which is not empty.
func Split(routing Routing, partitions int, batch arrow.RecordBatch, all []int32, visit func(partition int, rows []int32) error) error {
	r := routesPool.Get().(*routes)
	defer routesPool.Put(r)
	r.order, r.cuts = r.order[:0], r.cuts[:0]
	if err := routing.router(0, span{stride: 1, count: partitions})(batch, r); err != nil {
		return err
	}
	if len(r.order) > 0 {
		all = r.order
	}
	for _, c := range r.cuts {
		if err := visit(int(c.target), all[c.from:c.to]); err != nil {
			return err
		}
	}
	return nil
}
