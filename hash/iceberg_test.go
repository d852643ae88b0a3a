package hash

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// The values are those of Appendix B of Iceberg's table specification.
func TestIcebergMatchesItsSpecification(t *testing.T) {
	for _, c := range []struct {
		typ  arrow.DataType
		json string
		want int32
	}{
		{arrow.PrimitiveTypes.Int32, `34`, 2017239379},
		{arrow.PrimitiveTypes.Int64, `34`, 2017239379},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, `"14.20"`, -500754589},
		{arrow.FixedWidthTypes.Date32, `"2017-11-16"`, -653330422},
		{&arrow.TimestampType{Unit: arrow.Microsecond}, `"2017-11-16T22:31:08"`, -2047944441},
		{&arrow.TimestampType{Unit: arrow.Microsecond}, `"2017-11-16T22:31:08.000001"`, -1207196810},
		{arrow.FixedWidthTypes.Timestamp_us, `"2017-11-16T14:31:08-08:00"`, -2047944441},
		{arrow.BinaryTypes.String, `"iceberg"`, 1210000089},
		{arrow.BinaryTypes.Binary, `"AAECAw=="`, -188683207},                 // 00 01 02 03
		{arrow.BinaryTypes.Binary, `"95w+CWd8S72keT80nLeF5w=="`, 1488055340}, // the UUID f79c3e09-677c-4bbd-a479-3f349cb785e7
	} {
		col, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, strings.NewReader("["+c.json+", null, "+c.json+"]"))
		if err != nil {
			t.Fatal(err)
		}
		hashes := []uint32{7, 7}
		if err := Iceberg(hashes, array.NewSlice(col, 1, 3)); err != nil || hashes[0] != 0 || int32(hashes[1]) != c.want {
			t.Errorf("%v %s: got %d for null and %d, %v; want 0 and %d", c.typ, c.json, hashes[0], int32(hashes[1]), err, c.want)
		}
	}
}
