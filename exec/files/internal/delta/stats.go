package delta

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/layout"
)

// parseStats returns a file's rows, or -1, and what its statistics prove. Any that cannot be read prove nothing.
func parseStats(text string, columns []snapshot.Column, physical []string) (int64, []snapshot.Stats) {
	var raw struct {
		NumRecords                      *int64
		MinValues, MaxValues, NullCount map[string]json.RawMessage
	}
	if text == "" || json.Unmarshal([]byte(text), &raw) != nil || raw.NumRecords == nil {
		return -1, nil
	}
	stats := make([]snapshot.Stats, len(columns))
	for i, c := range columns {
		if c.Type == nil || c.Children != nil {
			continue
		}
		s := &stats[i]
		s.Min, s.Max = bound(raw.MinValues[physical[i]], c.Type, false), bound(raw.MaxValues[physical[i]], c.Type, true)
		s.MayBeNaN = arrow.IsFloating(c.Type.ID())
		if count := raw.NullCount[physical[i]]; count != nil {
			if nulls, err := strconv.ParseInt(string(count), 10, 64); err == nil && nulls >= 0 {
				s.NullsCounted, s.NoNulls, s.AllNull = true, nulls == 0, nulls == *raw.NumRecords
				s.Nulls = nulls
			}
		}
	}
	return *raw.NumRecords, stats
}

// bound reads a minimum or a maximum, and widens it by whatever its writer may have cut off. It is null if unknown.
func bound(raw json.RawMessage, t arrow.DataType, upper bool) layout.Value {
	text := string(raw)
	if text == "" || text == "null" || text[0] == '"' && json.Unmarshal(raw, &text) != nil {
		return layout.Null()
	}
	switch t := t.(type) {
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return layout.Int(n)
		}
	case *arrow.BooleanType:
		if b, err := strconv.ParseBool(text); err == nil {
			return layout.Bool(b)
		}
	case *arrow.Float32Type:
		if f, err := strconv.ParseFloat(text, 32); err == nil && !math.IsNaN(f) {
			return layout.Float32(float32(f))
		}
	case *arrow.Float64Type:
		return doubleBound(text, upper)
	case *arrow.Decimal128Type:
		// Some writers pass a decimal through a double, which holds 15 digits.
		if f, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(f)*math.Pow10(int(t.Scale)) < 1e15 {
			return layout.Decimal(decimal128.FromI64(int64(math.Round(f*math.Pow10(int(t.Scale))))), t.Scale)
		}
	case *arrow.StringType:
		return stringBound(text, upper)
	case *arrow.Date32Type:
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return layout.Date(int32(day.Unix() / 86_400))
		}
	case *arrow.TimestampType:
		return timeBound(text, t.TimeZone != "", upper)
	}
	return layout.Null()
}

// doubleBound allows for a column that was widened from float: 0.1 then stood for 0.10000000149.
func doubleBound(text string, upper bool) layout.Value {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) {
		return layout.Null()
	}
	if narrow := float64(float32(f)); narrow > f == upper {
		f = narrow
	}
	return layout.Float(f)
}

// stringBound allows for a string that was cut short. Spark keeps 32 characters, and ends a maximum with a high one
// that is not always the highest.
func stringBound(text string, upper bool) layout.Value {
	const shortestCut = 32
	prefix := strings.TrimRight(text, "\x7f\uFFFD\U0010FFFF")
	if upper && (prefix != text || len(text) >= shortestCut) {
		return snapshot.AbovePrefix(prefix)
	}
	if !upper {
		text = strings.TrimRight(text, "\uFFFD?") // what is left of half a surrogate pair
	}
	return layout.String(text)
}

// timeBound allows for writers that keep only milliseconds.
func timeBound(text string, zoned, upper bool) layout.Value {
	text = strings.Replace(text, " ", "T", 1)
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, err = time.Parse(time.RFC3339, text+"Z")
	}
	if _, offset := at.Zone(); err != nil || offset != 0 && !zoned {
		return layout.Null()
	}
	micros := at.UnixMicro()
	if upper {
		micros += 999
	} else if micros <= 0 {
		micros -= 999 // it may have been cut toward zero
	}
	if zoned {
		return layout.Instant(micros)
	}
	return layout.Timestamp(micros)
}
