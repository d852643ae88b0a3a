package function

import "github.com/apache/arrow-go/v18/arrow"

var times = []Scalar{
	timePart("year", "the year", "year").monotone(),
	timePart("quarter", "1 to 4", "quarter"),
	timePart("month", "1 to 12", "month"),
	timePart("day", "1 to 31", "day", "dayofmonth"),
	timePart("hour", "0 to 23", "hour"),
	timePart("minute", "0 to 59", "minute"),
	timePart("second", "0 to 59", "second"),
	macro("millisecond", "(t) the milliseconds into the minute", 1, 1),
	timePart("microsecond", "the microseconds into the minute", "CAST(pmod(unix_micros(CAST($1 AS TIMESTAMP)), 60000000) AS INT)"),
	timePart("week", "the ISO week, 1 to 53", "weekofyear", "weekofyear"),
	timePart("isoyear", "the year of the ISO week", "extract(YEAROFWEEK FROM $1)").monotone(),
	timePart("dayofweek", "0 for Sunday to 6", "(dayofweek($1) - 1)", "dow", "weekday"),
	timePart("isodow", "1 for Monday to 7", "(weekday($1) + 1)"),
	timePart("dayofyear", "1 to 366", "dayofyear", "doy"),
	macro("yearweek", "(t) isoyear × 100 + week", 1, 1),
	macro("decade", "(t) the year without its last digit", 1, 1),
	macro("century", "(t) 21 from the year 2001", 1, 1),
	macro("dayname", "(t) the weekday, in English", 1, 1),
	macro("monthname", "(t) the month, in English", 1, 1),
	macro("date_part", "('part', t) one of the above, or epoch; also extract(part from t)", 2, 2, "datepart", "extract"),
	total("interval_part", "('part', interval) what date_part gives for an interval", typed(2, 2, IntervalPart), "", extension()),
	total("interval_seconds", "(interval) what epoch gives for it: a year is 365.25 days, and a month 30", gives(f64, 1, 1, arrow.FixedWidthTypes.MonthDayNanoInterval),
		"((($1.months div 12) * 365.25D + $1.months % 12 * 30 + $1.days) * 86400 + $1.micros / 1e6D)", extension()),

	total("date_trunc", "('unit', t) the start of the year, quarter, month, week, day, hour, …", typed(2, 2, DateTrunc), "", extension("date_trunc"), "datetrunc").monotone(),
	total("date_bin", "(interval, t) the start of its bin, counted from 1970", typed(2, 2, DateBin), "", extension()).monotone(),
	macro("last_day", "(t) the last date of the month", 1, 1).read("last_day"),
	macro("date_diff", "('unit', start, end) the unit's boundaries between them; (end, start) gives days", 2, 3, "datediff").read("date_diff"),
	macro("date_add", "(t, interval or days) t + that; ('unit', n, t) adds n units", 2, 3, "dateadd", "timestampadd"),
	macro("date_sub", "(t, interval or days) t - that", 2, 2),
	macro("add_months", "(t, n) n months later", 2, 2),

	macro("epoch", "(t) the seconds since 1970, or in an interval, as a float", 1, 1).read("epoch"),
	macro("epoch_ms", "(t) the milliseconds since 1970; of an integer, that timestamp", 1, 1, "unix_millis").read("epoch_ms"),
	total("epoch_us", "(t) the microseconds since 1970", typed(1, 1, Instant), "unix_micros(CAST($1 AS TIMESTAMP))", extension("epoch_us"), "unix_micros"),
	macro("unix_timestamp", "(t) the whole seconds since 1970", 1, 1, "unix_seconds", "to_unixtime").read("to_unixtime"),
	macro("to_timestamp", "(seconds) the instant that long after 1970, in UTC", 1, 1, "timestamp_seconds"),
	total("timestamp_micros", "(n) the timestamp n microseconds after 1970", gives(&arrow.TimestampType{Unit: arrow.Microsecond}, 1, 1, i64),
		"CAST(timestamp_micros($1) AS TIMESTAMP_NTZ)", extension()),
	total("make_date", "(year, month, day) that date", gives(arrow.FixedWidthTypes.Date32, 3, 3, i64),
		"make_date(CAST($1 AS INT), CAST($2 AS INT), CAST($3 AS INT))", extension("make_date")).failing(Sometimes),
	macro("make_timestamp", "(year, month, day, hour, minute, seconds) that timestamp; or (microseconds)", 1, 6),
}

// timePart is read from the wall clock in a timestamp's own zone, which is also what its spelling for Spark is given.
func timePart(name, help, spark string, aliases ...string) Scalar {
	return total(name, "(t) "+help, typed(1, 1, TimePart), spark, extension(name), aliases...)
}
