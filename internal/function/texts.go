package function

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Spaces are what trim removes by default: Unicode's space separators, which leave out tabs and line ends.
const Spaces = " \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"

var strs = arrow.ListOf(str)

var texts = []Scalar{
	{Name: "like", Operator: true, Signature: gives(boolean, 2, 3, str), Strict: true, Fails: OnEscape, Substrait: standard("string", "like")},
	macro("ilike", "(s, pattern[, escape]) like, ignoring case", 2, 3),
	total("length", "(s) the characters of a string, bytes of a binary, or elements of a list or map", typed(1, 1, Length), "",
		extension("length", "char_length", "character_length", "array_length", "cardinality"), "len", "char_length", "character_length", "array_length", "cardinality", "size"),
	macro("octet_length", "(s) the bytes", 1, 1, "strlen").read("octet_length"),
	total("lower", "(s) in lower case", gives(str, 1, 1, str), "", standard("string", "lower"), "lcase"),
	total("upper", "(s) in upper case", gives(str, 1, 1, str), "", standard("string", "upper"), "ucase"),
	total("concat", "(s, …) joined, as by ||; null if any is", gives(str, 1, Many, str), "concat", standard("string", "concat", "str_concat").over("str").with("null_handling", "ACCEPT_NULLS")),
	{Name: "concat_ws", Help: "(separator, x, …) those that are not null, joined", Signature: typed(2, Many, Texts), Fails: Never, Spark: "concat_ws", Substrait: extension("concat_ws")},
	total("substring", "(s, start[, length]) from start, which counts from the end if negative", gives(str, 2, 3, str, i64), "", extension(), "substr"),
	total("left", "(s, n) the first n characters, or all but the last -n", gives(str, 2, 2, str, i64), "left($1, if(#2 < 0, length($1) + #2, #2))", extension("left")),
	total("right", "(s, n) the last n characters, or all but the first -n", gives(str, 2, 2, str, i64), "right($1, if(#2 < 0, length($1) + #2, #2))", extension("right")),
	trim("trim", "both ends", "BOTH", "btrim"),
	trim("ltrim", "the start", "LEADING"),
	trim("rtrim", "the end", "TRAILING"),
	pad("lpad", "left"),
	pad("rpad", "right"),
	total("repeat", "(s, n) n copies", gives(str, 2, 2, str, i64), "repeat($1, #2)", standard("string", "repeat")).failing(Sometimes),
	total("reverse", "(s) the characters, last first", gives(str, 1, 1, str), "reverse", standard("string", "reverse")),
	total("replace", "(s, old, new) with each old replaced", gives(str, 3, 3, str), "replace", standard("string", "replace")),
	total("translate", "(s, from, to) with each character of from replaced by that of to, or dropped", gives(str, 3, 3, str), "translate", extension("translate")),
	total("starts_with", "(s, prefix) whether s starts with it", gives(boolean, 2, 2, str), "startswith", standard("string", "starts_with"), "startswith", "prefix"),
	total("ends_with", "(s, suffix) whether s ends with it", gives(boolean, 2, 2, str), "endswith", standard("string", "ends_with"), "endswith", "suffix"),
	total("contains", "(s, part) whether s has it", gives(boolean, 2, 2, str), "contains", standard("string", "contains")),
	total("strpos", "(s, part) where it first starts, or 0", gives(i32, 2, 2, str), "instr", extension("strpos", "instr"), "instr"),
	macro("position", "(part, s) strpos(s, part)", 2, 2, "locate"),
	total("split_part", "(s, separator, n) part n, from the end if negative, or ''", gives(str, 3, 3, str, str, i64),
		"CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL WHEN #3 = 0 THEN '' WHEN $2 = '' THEN substring($1, #3, 1) ELSE split_part($1, $2, #3) END", extension("split_part")),
	total("string_split", "(s, separator) the list of parts", gives(strs, 2, 2, str),
		`if($2 = '' AND $1 <> '', regexp_extract_all($1, '(?s).', 0), split($1, concat('\\Q', replace($2, '\\E', '\\E\\\\E\\Q'), '\\E'), -1))`,
		standard("string", "string_split"), "str_split", "string_to_array", "split"),
	total("ascii", "(s) the first character's code point, or 0", gives(i32, 1, 1, str), "ascii", extension("ascii")),
	total("chr", "(n) the character with that code point", gives(str, 1, 1, i64),
		"if($1 NOT BETWEEN 0 AND 1114111 OR $1 BETWEEN 55296 AND 57343, raise_error(concat('chr(', $1, ') is undefined')), decode(unhex(concat('0000FEFF', lpad(hex($1), 8, '0'))), 'UTF-32'))",
		extension("chr")).failing(Sometimes),
	total("md5", "(s) the MD5 digest, in hexadecimal", gives(str, 1, 1, arrow.BinaryTypes.Binary), "md5", extension("md5")),
	total("sha256", "(s) the SHA-256 digest, in hexadecimal", gives(str, 1, 1, arrow.BinaryTypes.Binary), "sha2($1, 256)", extension()),

	regular("regexp_matches", "(s, pattern[, flags]) whether the pattern matches some part of s", gives(boolean, 2, 3, str), "regexp_like", "rlike", "regexp").read("regexp_matches", "regexp_like"),
	macro("regexp_full_match", "(s, pattern[, flags]) whether it matches all of s", 2, 3).read("regexp_full_match"),
	regular("regexp_replace", `(s, pattern, new[, flags]) with the first match replaced, or all under 'g'; \1 is a group`, gives(str, 3, 4, str)).read("regexp_replace"),
	regular("regexp_extract", "(s, pattern[, group[, flags]]) the first match, or ''", gives(str, 2, 4, str, str, i64)).read("regexp_extract"),
	regular("regexp_extract_all", "(s, pattern[, group[, flags]]) the list of matches", gives(strs, 2, 4, str, str, i64)),
	regular("regexp_split_to_array", "(s, pattern[, flags]) the list of parts between matches", gives(strs, 2, 3, str), "string_split_regex").read("regexp_string_split"),
}

func trim(name, where, side string, aliases ...string) Scalar {
	return total(name, "(s[, characters]) without spaces, or those characters, at "+where, gives(str, 1, 2, str),
		"trim("+side+" $2 FROM $1)", standard("string", name, aliases...).over("str_str"), aliases...)
}

func pad(name, side string) Scalar {
	return total(name, "(s, n[, padding]) cut to n characters, or padded on the "+side, gives(str, 2, 3, str, i64, str),
		"if($3 = '' AND #2 > length($1), raise_error('"+name+" has no padding'), "+name+"($1, #2, $3))", extension(name)).failing(Sometimes)
}

// regular is a function of a regular expression. Package plan moves its flags, other than g, into the pattern.
func regular(name, help string, s Signature, aliases ...string) Scalar {
	return total(name, help, s, "", extension(), aliases...).failing(OnPattern)
}

// A Piece of a replacement is a text, and then a group of the match unless that is negative.
type Piece struct {
	Text  string
	Group int
}

// Replacement reads what regexp_replace writes for a match: \0 to \9 are groups, and \\ is a backslash.
// After any other escape, or a group that the pattern lacks, ok is false and nothing is replaced.
func Replacement(text string, groups int) (pieces []Piece, ok bool) {
	for {
		before, rest, escaped := strings.Cut(text, `\`)
		switch {
		case !escaped:
			return append(pieces, Piece{before, -1}), true
		case strings.HasPrefix(rest, `\`):
			pieces = append(pieces, Piece{before + `\`, -1})
		case rest != "" && int(rest[0]-'0') <= min(groups, 9):
			pieces = append(pieces, Piece{before, int(rest[0] - '0')})
		default:
			return nil, false
		}
		text = rest[1:]
	}
}
