package column

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

func takeBytes[O offset](p *parts, d arrow.ArrayData, sel selection) error {
	from, src := offsets[O](d), raw(d, 2)
	var total int64
	if sel.each {
		total = int64(from[d.Len()] - from[0])
		warm(from)
		warm(src[from[0]:][:total])
	} else {
		total = sumLengths(from, sel.rows)
	}
	if !fits[O](total) {
		return ErrTooLarge
	}
	ends, dst := add[O](p, len(sel.rows)+1), add[byte](p, int(total))
	ends[0] = 0
	gatherBytes(dst, ends, src, from, sel.rows)
	return nil
}

// gatherBytes appends rows to dst at ends[0], and their ends to ends. It returns how many rows fit.
func gatherBytes[O offset](dst []byte, ends []O, src []byte, from []O, rows []int32) int {
	for i, at := 0, int(ends[0]); ; i++ {
		if i, at = gatherShort(dst, ends[1:], src, from, rows, i, at); i == len(rows) {
			return i
		}
		if row := int(rows[i]); row >= 0 {
			value := src[from[row]:from[row+1]]
			if len(value) > len(dst)-at {
				return i
			}
			at += copy(dst[at:], value)
		}
		ends[i+1] = O(at)
	}
}

func sumLengths[O offset](from []O, rows []int32) (total int64) {
	starts, ends := from[:len(from)-1], from[1:]
	for _, row := range rows {
		if row >= 0 {
			total += int64(ends[row] - starts[row])
		}
	}
	return total
}

// gatherShort copies the rows from i to dst[at:], for as long as one fixed-size move does for each.
// That writes past a value's end, and the values that follow overwrite the excess. With no call in
// its loop, everything stays in registers.
func gatherShort[O offset](dst []byte, ends []O, src []byte, from []O, rows []int32, i, at int) (int, int) {
	const move = 32
	if len(dst) < move || len(src) < move {
		return i, at
	}
	to, lastTo := unsafe.Pointer(&dst[0]), uint(len(dst)-move)
	data, lastStart := unsafe.Pointer(&src[0]), uint(len(src)-move)
	starts, count := unsafe.Pointer(&from[0]), uint(len(from)-1)
	ends = ends[:len(rows)]
	for ; uint(i) < uint(len(rows)); i++ {
		row := uint(rows[i])
		if row >= count {
			break
		}
		bounds := (*[2]O)(unsafe.Add(starts, row*uint(unsafe.Sizeof(from[0]))))
		start, size := uint(bounds[0]), uint(bounds[1]-bounds[0])
		if size > move || start > lastStart || uint(at) > lastTo {
			break
		}
		d, s := (*[2][move / 2]byte)(unsafe.Add(to, at)), (*[2][move / 2]byte)(unsafe.Add(data, start))
		d[0] = s[0]
		d[1] = s[1]
		at += int(size)
		ends[i] = O(at)
	}
	return i, at
}
