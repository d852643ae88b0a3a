package eval

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
)

const (
	microsPerSecond = int64(1_000_000)
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	secondsPerDay   = 86_400
	microsPerDay    = secondsPerDay * microsPerSecond
	nanosPerDay     = 1000 * microsPerDay
)

type interval = arrow.MonthDayNanoInterval

func floorMod(a, b int64) int64 { return a%b + a%b>>63&b }

func midnight(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() }

func daysOf(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func daysInMonth(year int, month time.Month) int {
	return int(daysOf(year, month+1, 1) - daysOf(year, month, 1))
}

// addMonths keeps the day of the month, or else takes the month's last.
func addMonths(days, months int64) int64 {
	if months == 0 {
		return days
	}
	year, month, day := midnight(days).Date()
	month += time.Month(months)
	return daysOf(year, month, min(day, daysInMonth(year, month)))
}

// joinDay returns the microsecond that lies some way into a day.
func joinDay(days, micros int64) (int64, fault) {
	return integerOf[int64](product(days, microsPerDay).Add(decimalOf(micros)))
}

// balanced carries whole days out of the time, as Spark does, so that 36 hours is more than 1 day.
func balanced(months, days int64, nanos decimal) (interval, fault) {
	total := product(days, nanosPerDay).Add(nanos)
	whole, rest := magnitudeOf(total).divided(uint64(nanosPerDay))
	d, problem := integerOf[int32](whole.signed(total.Sign() < 0))
	return interval{Months: int32(months), Days: d, Nanoseconds: int64(rest) * int64(total.Sign())},
		max(problem, overflowIf(int64(int32(months)) != months))
}

// A zone converts between instants and wall clocks. The zero zone is UTC, which also serves for no zone.
type zone struct{ location *time.Location }

func zoneOf(t arrow.DataType) zone {
	if ts, ok := t.(*arrow.TimestampType); ok {
		// A plan's types hold only zones that load.
		if location, _ := ts.GetZone(); location != time.UTC {
			return zone{location}
		}
	}
	return zone{}
}

func (z zone) offsetAt(instant int64) int64 {
	if z.location == nil {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(z.location).Zone()
	return int64(seconds) * microsPerSecond
}

// split returns the day of an instant on the zone's calendar, and the time on its clock.
func (z zone) split(instant int64) (days, micros int64) {
	days, micros = datetime.FloorDiv(instant, microsPerDay), floorMod(instant, microsPerDay)
	if z.location == nil {
		return days, micros
	}
	micros += z.offsetAt(instant)
	return days + datetime.FloorDiv(micros, microsPerDay), floorMod(micros, microsPerDay)
}

// join is the inverse of split. As in Spark, a time that occurs twice is the earlier, and one that is skipped moves forward by the gap.
func (z zone) join(days, micros int64) (int64, fault) {
	if z.location == nil {
		return joinDay(days, micros)
	}
	// Near the ends of time, the clock may be out of range though the instant is not.
	const lastDay = math.MaxInt64/microsPerDay - 3
	wall := min(max(days, -lastDay), lastDay)*microsPerDay + micros
	offset := z.offsetAt(wall - microsPerDay)
	if z.offsetAt(wall-offset) != offset {
		if later := z.offsetAt(wall + microsPerDay); z.offsetAt(wall-later) == later {
			offset = later
		}
	}
	return joinDay(days, micros-offset)
}

// joinNear is join, except that a time which occurs twice keeps the offset of the instant near.
func (z zone) joinNear(days, micros, near int64) (int64, fault) {
	offset := z.offsetAt(near)
	if instant, problem := joinDay(days, micros-offset); problem == fine && z.offsetAt(instant) == offset {
		return instant, fine
	}
	return z.join(days, micros)
}
