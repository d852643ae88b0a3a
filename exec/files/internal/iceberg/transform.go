package iceberg

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A transform is one field of a partition spec, such as bucket[8] of a column.
type transform struct {
	id, column int
	typ        arrow.DataType
	name       string
	parameter  int
}

// transforms leaves out the fields whose source is nested or has been dropped. Like an unknown transform, they only say less.
func (r *reader) transforms(fields []partitionField) (all []transform) {
	for _, f := range fields {
		i := slices.IndexFunc(r.columns, func(c snapshot.Column) bool { return c.ID == f.Source })
		if i < 0 || r.columns[i].Type == nil || !keepsValues(r.fields[i].Type) {
			continue
		}
		name, parameter, _ := strings.Cut(strings.ToLower(f.Transform), "[")
		n, _ := strconv.Atoi(strings.TrimSuffix(parameter, "]")) // 0 if there is none
		all = append(all, transform{id: f.ID, column: i, typ: r.columns[i].Type, name: name, parameter: n})
	}
	return all
}

// partitionValue says what a file's value of the field proves of the source column, if anything.
func (t transform) partitionValue(stored any, stats snapshot.Stats) (p snapshot.PartitionValue, ok bool) {
	v, ok := valueOf(stored, t.typ)
	p = snapshot.PartitionValue{Column: t.column}
	switch {
	case !ok:
		return p, false
	case t.name == "identity":
		v, ok = v.As(t.typ)
		return snapshot.Identity(t.column, v), ok
	case t.name == "bucket":
		p.Buckets, p.Bucket = t.parameter, int(v.Int()) // a null is in bucket 0
		return p, p.Bucket >= 0 && p.Bucket < p.Buckets
	case t.name == "truncate" && t.parameter > 0:
		p.Min, p.Max, ok = t.truncated(v)
		return p, ok
	case !slices.Contains([]string{"year", "month", "day", "hour"}, t.name) || t.typ.ID() != arrow.DATE32 && t.typ.ID() != arrow.TIMESTAMP:
		return p, false
	case v.IsNull():
		return p, true
	}
	n := int(v.Int())
	p.Min, p.Max = timeValue(t.start(n).UnixMicro(), t.typ), timeValue(t.start(n+1).UnixMicro()-1, t.typ)
	if n <= 0 && (stats.Min.IsNull() || stats.Min.Compare(p.Min) < 0) {
		// Iceberg before 0.11 put times before 1970 one partition too late.
		p.Min = timeValue(t.start(n-1).UnixMicro(), t.typ)
	}
	year := t.start(n).Year()
	return p, year > -100_000 && year < 100_000
}

// start returns when a year, month, day or hour begins, counting from 1970.
func (t transform) start(n int) time.Time {
	epoch := time.Unix(0, 0).UTC()
	switch t.name {
	case "year":
		return epoch.AddDate(n, 0, 0)
	case "month":
		return epoch.AddDate(0, n, 0)
	case "day":
		return epoch.AddDate(0, 0, n)
	}
	return time.Unix(int64(n)*3600, 0).UTC()
}

// truncated returns the least and the greatest value that truncate to v.
func (t transform) truncated(v layout.Value) (low, high layout.Value, ok bool) {
	switch v.Kind() {
	case layout.KindNull:
		return v, v, true
	case layout.KindString:
		if utf8.RuneCountInString(v.Text()) < t.parameter {
			return v, v, true
		}
		return v, snapshot.AbovePrefix(v.Text()), true
	case layout.KindExact:
		// A value near the end of its type may have wrapped around, so there nothing is claimed.
		unscaled, scale := v.Decimal()
		last := layout.Decimal(unscaled.Add(decimal128.FromI64(int64(t.parameter-1))), scale)
		low, lowFits := v.As(t.typ)
		high, highFits := last.As(t.typ)
		return low, high, lowFits && highFits
	}
	return v, v, false
}

// valueOf converts a partition value as the manifest reader gives it.
func valueOf(stored any, source arrow.DataType) (layout.Value, bool) {
	switch v := stored.(type) {
	case nil:
		return layout.Null(), true
	case bool:
		return layout.Bool(v), true
	case int:
		return layout.Int(int64(v)), true
	case int32:
		return layout.Int(int64(v)), true
	case int64:
		return layout.Int(v), true
	case float32:
		return layout.Float32(v), true
	case float64:
		return layout.Float(v), true
	case string:
		return layout.String(v), true
	case []byte:
		return layout.Binary(v), true
	case uuid.UUID:
		return layout.Binary(v[:]), true
	case ice.Date:
		return layout.Date(int32(v)), true
	case ice.Timestamp:
		return timeValue(int64(v), source), true
	case ice.DecimalLiteral:
		return layout.Decimal(v.Val, int32(v.Scale)), true
	}
	return layout.Null(), false
}
