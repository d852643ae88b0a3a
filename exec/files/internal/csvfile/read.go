package csvfile

import (
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

type reader struct {
	file    *File
	records *records
	columns []columnBuilder
}

type columnBuilder struct {
	field   arrow.Field
	cell    int
	builder array.Builder
	isText  bool
	// parse appends a cell that is not null, or reports that it does not fit the type.
	parse func(cell string) bool
}

// Read reads the given columns of blocks from to to-1.
func (f *File) Read(r io.ReaderAt, from, to int, columns []int, mem memory.Allocator) (datafile.Reader, error) {
	records, err := f.recordsAt(r, f.blocks[from])
	if err != nil {
		return nil, err
	}
	records.emptyWidth = f.emptyWidth()
	out := &reader{file: f, records: records}
	builders := slice.Map(columns, func(column int) array.Builder { return array.NewBuilder(mem, f.schema.Field(column).Type) })
	rows := datafile.NewTextReader(out, builders, slice.Sum(f.rows[from:to]))
	for i, column := range columns {
		field, reading := f.schema.Field(column), f.readings[column]
		c := columnBuilder{field: field, cell: reading.cell, builder: builders[i], isText: arrow.IsBaseBinary(field.Type.ID())}
		if c.parse, err = reading.parser(c.builder); err != nil {
			rows.Close()
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		out.columns = append(out.columns, c)
	}
	return rows, nil
}

func (r *reader) Offset() int64 { return r.records.csv.InputOffset() }

func (r *reader) AppendRow() error {
	cells, err := r.records.next()
	for err == nil && r.file.dropRepeats && r.file.repeatsHeader(cells) {
		cells, err = r.records.next()
	}
	if err != nil {
		return err
	}
	options := r.file.options
	for i := range r.columns {
		c, cell := &r.columns[i], ""
		if c.cell < len(cells) {
			cell = cells[c.cell]
		}
		var null bool
		switch {
		case !c.isText:
			cell = trim(cell)
			null = options.isNull(cell)
		case options.Null != nil:
			null = cell == *options.Null
		default:
			null = cell == ""
		}
		if null {
			c.builder.AppendNull()
		} else if !c.parse(cell) {
			return fmt.Errorf("line %d: %.80q in column %q does not fit the type %s", r.records.line(), cell, c.field.Name, plan.TypeName(c.field.Type))
		}
	}
	return nil
}

func (r reading) parser(builder array.Builder) (func(string) bool, error) {
	switch b := builder.(type) {
	case *array.NullBuilder:
		return func(string) bool { return false }, nil
	case *array.StringBuilder:
		return func(cell string) bool { b.Append(cell); return true }, nil
	case *array.BinaryBuilder:
		return func(cell string) bool { b.AppendString(cell); return true }, nil
	case *array.BooleanBuilder:
		return appending(b.Append, func(cell string) (bool, bool) {
			value, ok := parseBool(cell)
			return value || cell == "1", ok || cell == "1" || cell == "0"
		}), nil
	case *array.Int8Builder:
		return integers(r, b.Append), nil
	case *array.Int16Builder:
		return integers(r, b.Append), nil
	case *array.Int32Builder:
		return integers(r, b.Append), nil
	case *array.Int64Builder:
		return integers(r, b.Append), nil
	case *array.Uint8Builder:
		return integers(r, b.Append), nil
	case *array.Uint16Builder:
		return integers(r, b.Append), nil
	case *array.Uint32Builder:
		return integers(r, b.Append), nil
	case *array.Uint64Builder:
		return integers(r, b.Append), nil
	case *array.Float32Builder:
		return floats(r, b.Append, 32), nil
	case *array.Float64Builder:
		return floats(r, b.Append, 64), nil
	case *array.Decimal128Builder:
		t := b.Type().(*arrow.Decimal128Type)
		return appending(b.Append, func(cell string) (decimal128.Num, bool) {
			n, ok := r.exact(cell, t.Scale)
			return n, ok && n.FitsInPrecision(t.Precision)
		}), nil
	case *array.Date32Builder:
		return appending(b.Append, func(cell string) (arrow.Date32, bool) {
			const day = 24 * 60 * 60
			m, ok := r.moment(cell)
			return arrow.Date32(m.Wall.Unix() / day), ok && m.Offset == 0 && m.Wall.Unix()%day == 0 && m.Wall.Nanosecond() == 0
		}), nil
	case *array.TimestampBuilder:
		zone, err := b.Type().(*arrow.TimestampType).GetZone()
		return appending(b.Append, func(cell string) (arrow.Timestamp, bool) {
			m, ok := r.moment(cell)
			t := m.Wall.Add(-m.Offset)
			if !m.HasZone && zone != time.UTC {
				t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
			}
			return arrow.Timestamp(t.UnixMicro()), ok
		}), err
	}
	return nil, fmt.Errorf("CSV cannot hold the type %s", plan.TypeName(builder.Type()))
}

// moment also reads the numbers that only a declaration shows to be dates: 20240115, and a spreadsheet's days since 1899-12-30.
func (r reading) moment(cell string) (datetime.Moment, bool) {
	switch n := digits(cell); {
	case n == 8 && len(cell) == 8:
		cell = cell[:4] + "-" + cell[4:6] + "-" + cell[6:]
	case n == 5 && r.serial:
		days, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
		const unixEpoch, millisPerDay = 25_569, 86_400_000 // a spreadsheet keeps milliseconds
		return datetime.Moment{Wall: time.UnixMilli(int64(math.Round((days - unixEpoch) * millisPerDay))).UTC()}, err == nil && days < 1e5
	}
	return parseMoment(cell, r.monthFirst)
}

func appending[T any](add func(T), parse func(string) (T, bool)) func(string) bool {
	return func(cell string) bool {
		value, ok := parse(cell)
		add(value)
		return ok
	}
}

func integers[T arrow.IntType | arrow.UintType](r reading, add func(T)) func(string) bool {
	return appending(add, func(cell string) (T, bool) {
		n, ok := r.exact(cell, 0)
		value := T(n.LowBits())
		if value < 0 {
			return value, ok && n == decimal128.FromI64(int64(value))
		}
		return value, ok && n == decimal128.FromU64(uint64(value))
	})
}

func floats[T float32 | float64](r reading, add func(T), bits int) func(string) bool {
	return appending(add, func(cell string) (T, bool) {
		cell, _ = undress(cell)
		n, ok := scanNumber(cell, r.mark)
		value, err := strconv.ParseFloat(plainNumber(cell, n, r.mark), bits)
		return T(value), ok && err == nil
	})
}

// exact returns a number times 10^scale, if that is a whole number.
func (r reading) exact(cell string, scale int32) (decimal128.Num, bool) {
	cell, _ = undress(cell)
	n, ok := scanNumber(cell, r.mark)
	if !ok || n.whole+n.fraction > 1000 {
		return decimal128.Num{}, false
	}
	cell = plainNumber(cell, n, r.mark)
	if !n.floating && n.fraction <= int(scale) && n.whole+int(scale) <= 18 {
		if n.marked {
			cell = strings.Replace(cell, ".", "", 1)
		}
		value, err := strconv.ParseInt(cell, 10, 64)
		for range int(scale) - n.fraction {
			value *= 10
		}
		return decimal128.FromI64(value), err == nil
	}
	value, ok := new(big.Rat).SetString(cell)
	if !ok {
		return decimal128.Num{}, false
	}
	value.Mul(value, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(int(scale)).BigInt()))
	if !value.IsInt() || value.Num().BitLen() > 127 {
		return decimal128.Num{}, false
	}
	return decimal128.FromBigInt(value.Num()), true
}
