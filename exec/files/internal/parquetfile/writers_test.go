package parquetfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return check(os.ReadFile("testdata/" + name + ".parquet")) }

// texts spells each row in the types that a plan gives the columns.
func texts(t *testing.T, data []byte) (rows []string) {
	t.Helper()
	f, mem := mustOpen(t, data), columntest.Allocator(t)
	err := visit(f, data, 0, len(f.Blocks()), mem, func(batch datafile.Batch) {
		cells := make([][]string, batch.Rows)
		for c, read := range batch.Columns {
			converted := check(column.Convert(mem, read, check(plan.CanonicalType(f.Schema().Field(c).Type))))
			for row := range cells {
				cells[row] = append(cells[row], eval.Text(converted, row))
			}
			converted.Release()
		}
		for _, row := range cells {
			rows = append(rows, strings.Join(row, " | "))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func wantTexts(t *testing.T, data []byte, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, texts(t, data)); diff != "" {
		t.Error(diff)
	}
}

// edited returns a file as another writer might have left it.
func edited(t *testing.T, data []byte, edit func(*metadata.FileMetaData)) []byte {
	footer := check(decodeFooter(check(readFooter(bytes.NewReader(data), int64(len(data))))))
	edit(footer)
	encoded := check(footer.Serialize(t.Context()))
	body := bytes.Clone(data[:len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:]))])
	return append(binary.LittleEndian.AppendUint32(append(body, encoded...), uint32(len(encoded))), "PAR1"...)
}

func TestFilesOfOtherWriters(t *testing.T) {
	for name, want := range map[string][]string{
		"arrow-types": {
			"1 day 12 hours | [1 second 500000 microseconds, null] | 1970-01-01 09:00:00+09:00 | {a -> {at: 1970-01-01 09:00:00+09:00}} | [1, 2]",
			"null | null | null | {} | [3, 4]",
		},
		"nested-int96":    {"{t: 9999-12-31 00:00:00Z} | [0001-01-01 00:00:00Z, null]", "null | []"},
		"duckdb-types":    {`{"a":1} | [[]] | x | 1 month 3 days 1 hour | [1 second]`, "null | null | null | null | null"},
		"hadoop-lz4":      strings.Fields("0 1 2 3 4 5 6 7 8 9"),
		"two-level-lists": {"[[1, 2], [3]] | [1, 2] | [{x: 1}] | {1 -> [2]} | 1.5"},
	} {
		t.Run(name, func(t *testing.T) { wantTexts(t, fixture(name), want...) })
	}
}

func TestFixedLengthDeltas(t *testing.T) {
	value := func(i int) string {
		if i%7 == 0 {
			return "null"
		}
		return fmt.Sprintf("1%018d.%02d", i*i*37/100, i*i*37%100)
	}
	var want []string
	for i := range 300 {
		var items []string
		for j := i; j < min(i+i%3, 300); j++ {
			items = append(items, value(j))
		}
		list := "[" + strings.Join(items, ", ") + "]"
		if i%5 == 0 {
			list = "null"
		}
		want = append(want, value(i)+" | "+list)
	}
	wantTexts(t, fixture("delta-v1"), want...)
	wantTexts(t, fixture("delta-v2"), want...)
}

func TestLZ4InNestedColumns(t *testing.T) {
	lists := columntest.FromJSON(t, arrow.ListOf(arrow.BinaryTypes.String), `[["aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", null], null]`)
	want := []string{"[aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, null]", "null"}
	wantTexts(t, encode(t, []arrow.Array{lists}, false, parquet.WithCompression(compress.Codecs.Lz4)), want...)
	unframed := encode(t, []arrow.Array{lists}, false, parquet.WithCompression(compress.Codecs.Lz4Raw))
	wantTexts(t, edited(t, unframed, func(m *metadata.FileMetaData) { m.RowGroups[0].Columns[0].MetaData.Codec = 5 }), want...)
}

func TestAnImpossibleSchemaIsRefused(t *testing.T) {
	data := encode(t, []arrow.Array{columntest.FromJSON(t, arrow.PrimitiveTypes.Int32, `[3, 4]`)}, false)
	claiming := func(fields int32) []byte {
		return edited(t, data, func(m *metadata.FileMetaData) { m.FileMetaData.Schema[0].NumChildren = &fields })
	}
	nested := func(depth int) []byte {
		return edited(t, data, func(m *metadata.FileMetaData) {
			elements := m.FileMetaData.Schema
			setEnum(&elements[0].RepetitionType, parquet.Repetitions.Required)
			m.FileMetaData.Schema, m.FileMetaData.KeyValueMetadata = append(slices.Repeat(elements[:1], depth), elements[1]), nil
		})
	}
	mustOpen(t, nested(256))
	for want, data := range map[string][]byte{
		"claims 2147483647 fields": claiming(math.MaxInt32), "claims -1 fields": claiming(-1), "claims 2 fields": claiming(2),
		"nested more than 256 deep": nested(257),
	} {
		if _, err := Open(bytes.NewReader(data), int64(len(data))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClaimedRowsCostNoMoreBlocksThanRowGroups(t *testing.T) {
	const groups = 2000
	data := edited(t, encode(t, []arrow.Array{columntest.FromJSON(t, arrow.PrimitiveTypes.Int32, `[3, 4]`)}, false), func(m *metadata.FileMetaData) {
		m.RowGroups[0].NumRows, m.RowGroups[0].Columns[0].MetaData.NumValues = maxRows, maxRows
		m.RowGroups, m.NumRows = slices.Repeat(m.RowGroups[:1], groups), groups*maxRows
	})
	if blocks := len(mustOpen(t, data).blocks); blocks != groups {
		t.Errorf("%d row groups make %d blocks", groups, blocks)
	}
}

func TestAnImpossibleValueLengthIsRefused(t *testing.T) {
	values := columntest.FromJSON(t, &arrow.FixedSizeBinaryType{ByteWidth: 3}, `["YWJj", null]`)
	for _, length := range []int32{1 << 20, math.MaxInt32} {
		data := edited(t, encode(t, []arrow.Array{values}, false), func(m *metadata.FileMetaData) {
			m.FileMetaData.Schema[1].TypeLength, m.FileMetaData.KeyValueMetadata = &length, nil
		})
		if _, err := Open(bytes.NewReader(data), int64(len(data))); err == nil || !strings.Contains(err.Error(), "has no room for a value") {
			t.Errorf("values of %d bytes: got %v", length, err)
		}
	}
}

func TestWideNullsNeedNoRoomInTheirChunk(t *testing.T) {
	nulls := columntest.FromJSON(t, &arrow.FixedSizeBinaryType{ByteWidth: 100_000}, "[null, null]")
	wantTexts(t, encode(t, []arrow.Array{nulls}, false), "null", "null")
}

func TestAnUnknownLogicalTypeIsReadAsStored(t *testing.T) {
	data := encode(t, []arrow.Array{columntest.FromJSON(t, arrow.PrimitiveTypes.Int32, `[3, 4]`)}, false)
	const integer = "\xac\x13\x20\x11\x00\x00"
	// The union's field 10, INTEGER, becomes field 9, which the format reserves.
	at := bytes.LastIndex(data, []byte(integer))
	data[at] = 0x9c
	wantTexts(t, data, "3", "4")
	if s := mustOpen(t, data).Stats(0, 0); !s.Min.IsNull() || !s.Max.IsNull() {
		t.Errorf("bounds in an unknown order were believed: %v", s)
	}
}

func TestEncryptedFilesAreNamed(t *testing.T) {
	const key = "0123456789012345"
	for _, options := range [][]parquet.EncryptOption{nil, {parquet.WithPlaintextFooter()}} {
		data := encode(t, []arrow.Array{columntest.FromJSON(t, arrow.PrimitiveTypes.Int32, `[1]`)}, false,
			parquet.WithEncryptionProperties(parquet.NewFileEncryptionProperties(key, options...)))
		if _, err := Open(bytes.NewReader(data), int64(len(data))); err == nil || err.Error() != errEncrypted.Error() {
			t.Errorf("got %v", err)
		}
	}
}

func marked(t *testing.T, data []byte, marks ...string) []byte {
	return edited(t, data, func(m *metadata.FileMetaData) {
		entries := m.KeyValueMetadata()
		for _, mark := range marks {
			key, value, _ := strings.Cut(mark, "=")
			_ = entries.Append("org.apache.spark."+key, value)
		}
		m.FileMetaData.KeyValueMetadata = entries
	})
}

func TestSparksLegacyCalendar(t *testing.T) {
	// 0001-01-01, 1582-10-04, 1582-10-15 and 1000-02-29 in the Julian calendar, and 1001-01-01 01:02:03 in Los Angeles.
	days := columntest.FromJSON(t, arrow.FixedWidthTypes.Date32, `[-719164, -141428, -141427, -354221]`)
	nested := columntest.FromJSON(t, arrow.ListOf(arrow.FixedWidthTypes.Date32), `[[-719164], [], null, [null]]`)
	instants := columntest.FromJSON(t, &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "America/Los_Angeles"}, `[-30578137077000000, 0, null, null]`)
	data := encode(t, []arrow.Array{days, nested, instants}, false)
	for _, marks := range [][]string{{"version=2.4.8"}, {"version=4.1.2", "legacyDateTime="}} {
		legacy := marked(t, data, append(marks, "timeZone=America/Los_Angeles")...)
		wantTexts(t, legacy, "0001-01-01 | [0001-01-01] | 1001-01-01 01:02:03-07:52:58", "1582-10-04 | [] | 1969-12-31 16:00:00-08:00", "1582-10-15 | null | null", "1000-03-01 | [null] | null")
		if got := mustOpen(t, legacy).Stats(0, 0).Min.String(); got != "date '0001-01-01'" {
			t.Errorf("the minimum is %s", got)
		}
	}
	if got := texts(t, marked(t, data, "version=3.0.0", "legacyINT96="))[0]; !strings.HasPrefix(got, "0000-12-30") {
		t.Errorf("dates that are not marked were rebased: %s", got)
	}
	if got := texts(t, marked(t, fixture("nested-int96"), "version=3.0.3"))[0]; !strings.Contains(got, "[0001-01-03 ") {
		t.Errorf("Spark 3.0 wrote INT96 in the legacy calendar, and it reads as %s", got)
	}
}

func TestRebasedBoundsEncloseRebasedInstants(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"UTC", "Pacific/Kiritimati", "Asia/Manila", "GMT-11:00"} {
		marks := metadata.NewKeyValueMetadata()
		_, _ = marks.Append("org.apache.spark.version", "2.4.0"), marks.Append("org.apache.spark.timeZone", zone)
		c := check(calendarOf(marks))
		for _, around := range []int64{firstModernMicro, -354221 * microsPerDay, firstGregorianDay * microsPerDay} {
			for range 2000 {
				a := around + r.Int64N(8*microsPerDay) - 4*microsPerDay
				b := a + r.Int64N((48 * time.Hour).Microseconds())
				if c.rebaseBound(layout.Instant(a), -1).Int() > c.rebaseInstant(b) || c.rebaseBound(layout.Instant(b), 1).Int() < c.rebaseInstant(a) {
					t.Fatalf("in %s, the bounds %d and %d lose a row", zone, a, b)
				}
			}
		}
	}
}
