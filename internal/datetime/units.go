package datetime

import "github.com/apache/arrow-go/v18/arrow"

// FloorDiv divides by a positive number and rounds down, so that a time before 1970 falls in its own day.
func FloorDiv(v, by int64) int64 { return v/by + v%by>>63 }

// IsZoned reports whether t is a timestamp with a time zone.
func IsZoned(t arrow.DataType) bool {
	ts, ok := t.(*arrow.TimestampType)
	return ok && ts.TimeZone != ""
}
