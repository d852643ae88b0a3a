package parquetfile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/layout"
)

const (
	microsPerDay = 86_400_000_000
	// firstGregorianDay is 1582-10-15. The legacy calendar counts the days before it by Julian rules.
	firstGregorianDay = -141_427
	// firstModernMicro is 1900-01-01. Before it the legacy calendar gives a zone its standard offset of today, not its local mean time.
	firstModernMicro = -25_567 * microsPerDay
)

// calendar says which columns Spark wrote in its legacy calendar. They are rebased as Spark rebases them:
// to the day and time of the same name in the proleptic Gregorian calendar.
type calendar struct {
	dates, int96 bool // dates includes the instants that are not INT96
	zone         *time.Location
	standard     int64 // the zone's standard offset, in microseconds
}

// calendarOf reads the marks of Spark's DataSourceUtils, which compares versions as text too.
func calendarOf(marks metadata.KeyValueMetadata) (c calendar, err error) {
	version := marks.FindValue("org.apache.spark.version")
	if version == nil {
		return c, nil
	}
	has := func(key string) bool { return slices.Contains(marks.Keys(), "org.apache.spark."+key) }
	c = calendar{dates: *version < "3.0.0" || has("legacyDateTime"), int96: *version < "3.1.0" || has("legacyINT96"), zone: time.UTC}
	if name := marks.FindValue("org.apache.spark.timeZone"); name != nil && (c.dates || c.int96) {
		offset := strings.TrimPrefix(strings.TrimPrefix(*name, "GMT"), "UTC") // Java also writes GMT+08:00
		if !strings.HasPrefix(offset, "+") && !strings.HasPrefix(offset, "-") || !strings.Contains(offset, ":") {
			offset = *name
		}
		if c.zone, err = (&arrow.TimestampType{TimeZone: offset}).GetZone(); err != nil {
			return c, fmt.Errorf("it is in Spark's legacy calendar, in the unknown time zone %q", *name)
		}
	}
	_, january := time.Date(2037, 1, 1, 0, 0, 0, 0, c.zone).Zone()
	_, july := time.Date(2037, 7, 1, 0, 0, 0, 0, c.zone).Zone()
	c.standard = int64(min(january, july)) * 1_000_000
	return c, nil
}

// rebaseDay never changes the order of two days. A February 29 that the Gregorian calendar lacks becomes March 1.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	const julianMarchOfYear0, fourYears = -719_470, 4*365 + 1
	cycle := datetime.FloorDiv(day-julianMarchOfYear0, fourYears)
	inCycle := day - julianMarchOfYear0 - cycle*fourYears
	year := min(inCycle/365, 3) // years start in March, so that the leap day is the last of its cycle
	return datetime.FloorDiv(time.Date(int(4*cycle+year), time.March, 1+int(inCycle-365*year), 0, 0, 0, 0, time.UTC).Unix(), 86_400)
}

func (c calendar) rebaseInstant(micros int64) int64 {
	if micros >= firstModernMicro {
		return micros
	}
	local := micros + c.standard
	day := datetime.FloorDiv(local, microsPerDay)
	wall := time.UnixMicro(local + (rebaseDay(day)-day)*microsPerDay).UTC()
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), c.zone).UnixMicro()
}

// rebaseBound moves a minimum (side -1) or a maximum (side 1) with its column. Rebasing can change the order of two instants,
// by the day that February 29 gains and by a zone's offset, so their bounds are widened.
func (c calendar) rebaseBound(bound layout.Value, side int64) layout.Value {
	const slack = 3 * microsPerDay
	switch kind := bound.Kind(); {
	case kind == layout.KindDate:
		return layout.Date(int32(rebaseDay(bound.Int())))
	case bound.IsNull() || bound.Int() >= firstModernMicro+slack:
		return bound
	case kind == layout.KindInstant:
		return layout.Instant(c.rebaseInstant(bound.Int()) + side*slack)
	}
	return layout.Timestamp(c.rebaseInstant(bound.Int()) + side*slack)
}
