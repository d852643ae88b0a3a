%YAML 1.2
---
# The functions that exports use where Substrait has none with the same meaning. Written by go test ./plan/substrait -run ExtensionFile -update-yaml.
urn: extension:io.github.unshuffle-go:builtin
scalar_functions:
  - name: "add"
    description: "A date plus days, or a time or an interval plus an interval."
    impls:
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "array_to_string"
    description: "array_to_string(list, separator): the elements that are not null, joined"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "ascii"
    description: "ascii(s): the first character's code point, or 0"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "cbrt"
    description: "cbrt(x): the cube root"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "fp64?"
  - name: "ceil"
    description: "ceil(x): rounded up"
    impls:
      - args: [{value: "any1"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "chr"
    description: "chr(n): the character with that code point"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "concat_ws"
    description: "concat_ws(separator, x, …): those that are not null, joined"
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "date_bin"
    description: "date_bin(interval, t): the start of its bin, counted from 1970"
    impls:
      - args: [{value: "any"}, {value: "any1"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "date_part"
    description: "date_part('part', t), in a portable plan."
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i64?"
  - name: "date_trunc"
    description: "date_trunc('unit', t): the start of the year, quarter, month, week, day, hour, …"
    impls:
      - args: [{value: "any"}, {value: "any1"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "day"
    description: "day(t): 1 to 31"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "dayofweek"
    description: "dayofweek(t): 0 for Sunday to 6"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "dayofyear"
    description: "dayofyear(t): 1 to 366"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "element_at"
    description: "element_at(list, i): element i, from 1 or from the end if negative, or null; also of a string or a map"
    impls:
      - args: [{value: "list<any1>"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "epoch_us"
    description: "epoch_us(t): the microseconds since 1970"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i64?"
  - name: "floor"
    description: "floor(x): rounded down"
    impls:
      - args: [{value: "any1"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "hash"
    description: "hash(x, …): Spark's Murmur3"
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "hash_bucket"
    description: "hash_bucket(key, …) is Spark's Murmur3 of the keys, modulo the exchange's partitions."
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "hour"
    description: "hour(t): 0 to 23"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "interval_part"
    description: "interval_part('part', interval): what date_part gives for an interval"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "interval_seconds"
    description: "interval_seconds(interval): what epoch gives for it: a year is 365.25 days, and a month 30"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "fp64?"
  - name: "isodow"
    description: "isodow(t): 1 for Monday to 7"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "isoyear"
    description: "isoyear(t): the year of the ISO week"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "left"
    description: "left(s, n): the first n characters, or all but the last -n"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "length"
    description: "length(s): the characters of a string, bytes of a binary, or elements of a list or map"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "like"
    description: "like(s, pattern, escape)."
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "boolean?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "boolean?"
  - name: "list_contains"
    description: "list_contains(list, x): whether an element equals x"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "boolean?"
  - name: "list_slice"
    description: "list_slice(list, first, last): those elements, or characters of a string"
    impls:
      - args: [{value: "any1"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "lpad"
    description: "lpad(s, n[, padding]): cut to n characters, or padded on the left"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "ltrim"
    description: "ltrim(s[, characters]): without spaces, or those characters, at the start"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "make_date"
    description: "make_date(year, month, day): that date"
    impls:
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "date?"
  - name: "map_extract_value"
    description: "map_extract_value(map, key): the key's value, or null"
    impls:
      - args: [{value: "map<any1, any2>"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any2?"
  - name: "md5"
    description: "md5(s): the MD5 digest, in hexadecimal"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "microsecond"
    description: "microsecond(t): the microseconds into the minute"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "minute"
    description: "minute(t): 0 to 59"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "modulus"
    description: "The remainder of floats, with the sign of the first."
    impls:
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "month"
    description: "month(t): 1 to 12"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "multiply"
    description: "An interval times an integer."
    impls:
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "named_bucket"
    description: "The partition that a named hash function gives the keys."
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "negate"
    description: "The opposite of a decimal or an interval."
    impls:
      - args: [{value: "any1"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "partition_id"
    description: "partition_id(): the row's partition, from 0"
    impls:
      - args: []
        deterministic: false
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "product_bucket"
    description: "The partition in a product of layouts, each given by its number of partitions and its bucket."
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "quarter"
    description: "quarter(t): 1 to 4"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "range_bucket"
    description: "range_bucket(direction, key, …, split values…) is the range that holds the keys."
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "regexp_extract"
    description: "regexp_extract(s, pattern[, group[, flags]]): the first match, or ''"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "regexp_extract_all"
    description: "regexp_extract_all(s, pattern[, group[, flags]]): the list of matches"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "list?<string?>"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "list?<string?>"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "list?<string?>"
  - name: "regexp_matches"
    description: "regexp_matches(s, pattern[, flags]): whether the pattern matches some part of s"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "boolean?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "boolean?"
  - name: "regexp_replace"
    description: "regexp_replace(s, pattern, new[, flags]): with the first match replaced, or all under 'g'; \\1 is a group"
    impls:
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "regexp_split_to_array"
    description: "regexp_split_to_array(s, pattern[, flags]): the list of parts between matches"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "list?<string?>"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "list?<string?>"
  - name: "right"
    description: "right(s, n): the last n characters, or all but the first -n"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "rpad"
    description: "rpad(s, n[, padding]): cut to n characters, or padded on the right"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "rtrim"
    description: "rtrim(s[, characters]): without spaces, or those characters, at the end"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "sampled_bucket"
    description: "sampled_bucket(direction, key, …) is the range that holds the keys, among split points that are sampled at run time."
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "second"
    description: "second(t): 0 to 59"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "sha256"
    description: "sha256(s): the SHA-256 digest, in hexadecimal"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "sign"
    description: "sign(x): -1, 0 or 1"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "split_part"
    description: "split_part(s, separator, n): part n, from the end if negative, or ''"
    impls:
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "strpos"
    description: "strpos(s, part): where it first starts, or 0"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "substring"
    description: "substring(s, start[, length]): from start, which counts from the end if negative"
    impls:
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "subtract"
    description: "A time or an interval less another, or a date less days."
    impls:
      - args: [{value: "date"}, {value: "date"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
      - args: [{value: "precision_timestamp<6>"}, {value: "precision_timestamp<6>"}]
        nullability: DECLARED_OUTPUT
        return: "interval_compound?<6>"
      - args: [{value: "precision_timestamp_tz<6>"}, {value: "precision_timestamp_tz<6>"}]
        nullability: DECLARED_OUTPUT
        return: "interval_compound?<6>"
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "timestamp_micros"
    description: "timestamp_micros(n): the timestamp n microseconds after 1970"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "precision_timestamp?<6>"
  - name: "translate"
    description: "translate(s, from, to): with each character of from replaced by that of to, or dropped"
    impls:
      - args: [{value: "any"}, {value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "trim"
    description: "trim(s[, characters]): without spaces, or those characters, at both ends"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
      - args: [{value: "any"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "string?"
  - name: "week"
    description: "week(t): the ISO week, 1 to 53"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
  - name: "xxhash64"
    description: "xxhash64(x, …): Spark's XXH64"
    impls:
      - args: [{value: "any"}]
        variadic: {min: 1, parameterConsistency: INCONSISTENT}
        nullability: DECLARED_OUTPUT
        return: "i64?"
  - name: "year"
    description: "year(t): the year"
    impls:
      - args: [{value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "i32?"
aggregate_functions:
  - name: "avg"
    description: "The mean of integers or floats, as a float."
    impls:
      - args: [{value: "any"}]
        decomposable: MANY
        intermediate: "struct<decimal<38, 0>, i64>"
        nullability: DECLARED_OUTPUT
        return: "fp64?"
  - name: "distinct_sketch"
    description: "The HyperLogLog that approx_count_distinct merges."
    impls:
      - args: [{value: "any"}]
        decomposable: MANY
        intermediate: "binary?"
        nullability: DECLARED_OUTPUT
        return: "binary?"
  - name: "max"
    description: "max(x): the greatest"
    impls:
      - args: [{value: "any1"}]
        decomposable: MANY
        intermediate: "any1?"
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "min"
    description: "min(x): the least"
    impls:
      - args: [{value: "any1"}]
        decomposable: MANY
        intermediate: "any1?"
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "quantile_cont"
    description: "quantile_cont(x, fraction): the value that far up the order, interpolated"
    impls:
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "quantile_disc"
    description: "quantile_disc(x, fraction): the first value at least that far up the order"
    impls:
      - args: [{value: "any1"}, {value: "any"}]
        nullability: DECLARED_OUTPUT
        return: "any1?"
  - name: "sum"
    description: "The exact sum of integers. Its states have 38 digits, so that only the total can overflow."
    impls:
      - args: [{value: "any"}]
        decomposable: MANY
        intermediate: "decimal?<38, 0>"
        nullability: DECLARED_OUTPUT
        return: "i64?"
