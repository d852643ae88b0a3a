package dialect

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

// zeroSeed is the int whose hash in Spark is 0. Spark seeds each argument with the hash of those before it,
// so hash(zeroSeed, x) is Murmur3 of x with the seed that Iceberg uses, and is 0 for a null.
const zeroSeed = "-1693959553"

// icebergBucket computes Iceberg's bucket with Spark's built-in functions.
func (w *Writer) icebergBucket(key plan.Expr, n int) string {
	value := w.Expr(key)
	var hashed string
	switch t := key.Type().(type) {
	case *arrow.StringType, *arrow.BinaryType:
		hashed = w.standardMurmur3(cast(value, "BINARY"))
	case *arrow.Decimal128Type:
		hashed = w.standardMurmur3(w.unscaledBytes(value, t))
	case *arrow.TimestampType:
		hashed = call("hash", zeroSeed, value)
	case *arrow.Date32Type:
		hashed = call("hash", zeroSeed, cast(call("unix_date", value), "BIGINT"))
	default:
		hashed = call("hash", zeroSeed, cast(value, "BIGINT"))
	}
	return cast(fmt.Sprintf("(coalesce(%s, 0) & 2147483647) %% %d", hashed, n), "INT")
}

// standardMurmur3 hashes bytes with seed 0. Spark's own hash mixes the last one to three bytes in another way.
// It computes in the low 32 bits of a BIGINT, with multipliers taken as signed so that no product overflows.
func (w *Writer) standardMurmur3(bytes string) string {
	low := func(x string) string { return infix("&", x, "4294967295L") }
	times := func(x string, by uint32) string { return low(infix("*", x, fmt.Sprintf("%dL", int32(by)))) }
	rotate := func(x string, by int) string {
		return w.let(x, func(v string) string {
			return low(fmt.Sprintf("(shiftleft(%s, %d) | shiftright(%[1]s, %[3]d))", v, by, 32-by))
		})
	}
	fold := func(x string, by int) string {
		return w.let(x, func(v string) string { return fmt.Sprintf("(%s ^ shiftright(%[1]s, %d))", v, by) })
	}
	return w.let(bytes, func(b string) string {
		// scrambled is the little-endian word at an index, padded with zeros.
		scrambled := func(index string) string {
			word := "0L"
			for i := range 4 {
				word += fmt.Sprintf(" + shiftleft(CAST(conv(concat('0', hex(substring(%s, %s * 4 + %d, 1))), 16, 10) AS BIGINT), %d)", b, index, i+1, 8*i)
			}
			return times(rotate(times("("+word+")", 0xcc9e2d51), 15), 0x1b873593)
		}
		h, i, length := w.Fresh("hash"), w.Fresh("word"), call("length", b)
		words := cast(infix("div", length, "4"), "INT")
		mixed := low("(" + rotate(infix("^", h, scrambled(i)), 13) + " * 5 + 3864292196L)")
		whole := fmt.Sprintf("aggregate(slice(sequence(0, %s), 1, %[1]s), 0L, (%s, %s) -> %s)", words, h, i, mixed)
		return fold(times(fold(times(fold(infix("^", whole, scrambled(words), length), 16), 0x85ebca6b), 13), 0xc2b2ae35), 16)
	})
}

// unscaledBytes gives a decimal's unscaled value in the fewest big-endian bytes of two's complement.
func (w *Writer) unscaledBytes(value string, t *arrow.Decimal128Type) string {
	if t.Precision > 18 {
		return w.Refuse("Iceberg's bucket of a decimal with more than 18 digits")
	}
	unscaled := cast(fmt.Sprintf("%s * 1E%dBD", value, t.Scale), "BIGINT")
	// Leading bytes go while they only repeat the sign.
	return fmt.Sprintf("unhex(regexp_replace(lpad(hex(%s), 16, '0'), '^((00)+(?=[0-7])|(FF)+(?=[89A-F]))', ''))", unscaled)
}
