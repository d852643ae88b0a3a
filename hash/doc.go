// Package hash computes Spark's Murmur3 and XXH64 hashes of Arrow arrays, and
// Spark's partition ids. The values are those of Spark 4.1.2 and will not change.
// Every function is safe for concurrent use, and none allocates in the steady state.
//
// # What is hashed
//
// Each leaf value of a row, depth first and left to right, gives a byte string.
// The hash of that string, seeded with the row's running hash, is the new running
// hash. Nulls, lengths and field names add nothing, so null, [] and [null] collide.
//
//	bool, int8 to int32, uint8, uint16   an int32
//	int64, uint32                        an int64
//	float32, float64                     the IEEE bits, with one zero and one NaN
//	string and binary, in any layout     the bytes
//	decimal of up to 18 digits           the unscaled value as an int64
//	decimal of up to 38 digits, uint64   the unscaled value in the fewest big-endian bytes
//	date32, date64                       days as an int32, rounded down
//	timestamp, duration                  microseconds as an int64, rounded down
//	time32, time64                       nanoseconds as an int64
//	month interval                       an int32
//	day-time interval                    microseconds as an int64
//	month-day-nano interval              microseconds, rounded toward zero, then months; no days
//	struct; list in any layout           the fields or elements, in order
//	map                                  key, value, key, value, in stored order
//	dictionary, run-end encoded          the value that it stands for
//
// Float16, unions, extension types and decimals of more than 38 digits are refused.
// Spark sorts a map by key before it partitions on it; that is left to the caller.
//
// # Method
//
// A row's hash is one long chain of dependent multiplications, but rows are
// independent. So each row of a block gets a lane, and a pass folds one element
// into every live lane, reading it where it lies. Types are dispatched once a
// pass, not once an element, and nulls clear bits in a mask of lanes.
//
// Lists of one length are walked with a stride. Others are sorted by length, so
// that the rows with elements left are always a prefix of the lanes. The longest
// rows of a column wait until there are enough to share passes, and the last few
// finish alone, as do the rows of a batch too small for lanes. Nested lists
// without nulls are passed through as one range. Each pass prefetches its share
// of the next rows, or of the same rows if they are long.
//
// With AVX2, Murmur3 runs 32 lanes at a time, as four interleaved vectors filled
// by plain loads and shuffles; with AVX-512, strings and list elements run 64.
// Strings run masked rounds up to the longest among them; outliers leave the
// lanes, and are grouped by their own lengths. XXH64 runs 32 lanes with AVX-512,
// and takes strings under 32 bytes. Other processors and the purego build tag use
// the same passes with scalar code, which takes short strings in order of length
// so that its branches are predicted.
//
// These were slower: copying each pass's elements into an array, hardware gathers,
// mixing whole buffers in advance, and scalar string code without branches.
//
// To compare with the best plain loops and with the copying method:
//
//	go test ./hash -run '^$' -bench Ratios
package hash
