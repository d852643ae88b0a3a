// Package text prepares users' text for messages and terminals.
package text

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Escape spells out what a terminal would obey instead of showing: control
// characters, direction overrides, line separators and bytes that are not UTF-8.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, isUnsafe) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if isUnsafe(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Shorten cuts s to at most limit characters, the last of which marks the cut.
func Shorten(s string, limit int) string {
	count, cut := 0, 0
	for i := range s {
		if count == limit {
			return s[:cut] + "…"
		}
		count, cut = count+1, i
	}
	return s
}

// Quote gives a name as messages show it: in double quotes, and never long.
func Quote(name string) string {
	return `"` + Escape(Shorten(name, 60)) + `"`
}

// Count gives a number with its noun, such as "1 row" or "3 rows".
func Count[N int | int64](n N, noun string) string { return CountOf(n, noun, noun+"s") }

// CountOf is Count for a noun with another plural, such as "2 queries".
func CountOf[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(int64(n), 10) + " " + many
}

// Or joins alternatives as "a, b or c".
func Or(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// Closest returns the candidate of which word is most likely a misspelling.
func Closest(word string, candidates []string) (best string, found bool) {
	const longestWord = 100
	length := utf8.RuneCountInString(word)
	if length > longestWord {
		return "", false
	}
	word = strings.ToLower(word)
	limit := min(max(length/3, 2), length/2)
	for _, candidate := range candidates {
		if len(candidate) > 4*longestWord {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); d <= limit {
			best, found, limit = candidate, true, d-1
		}
	}
	return best, found
}

// Hint ends a message about an unknown word with the likely intended
// candidate, or else with the first few candidates.
func Hint(word string, candidates []string) string {
	const shown = 12
	if best, ok := Closest(word, candidates); ok {
		return "; did you mean " + Quote(best) + "?"
	}
	if len(candidates) == 0 {
		return ""
	}
	var names []string
	for _, candidate := range candidates[:min(shown, len(candidates))] {
		names = append(names, Escape(Shorten(candidate, 40)))
	}
	if len(candidates) > shown {
		names = append(names, "one of "+strconv.Itoa(len(candidates)-shown)+" more")
	}
	return "; expected " + Or(names)
}

// secret matches the parameters of a Spark connection string, any of which may be a
// credential; a token wherever a mistyped string leaves it; and keys for S3, in a URL or given as a setting.
var secret = regexp.MustCompile(`(?i)(?:sc://[^;'\s]*;|[;/?&] ?token=|s3[an]?://[^:@/'\s]+:|x-amz-(?:signature|security-token)=|` +
	`(?:secret_access_key|aws_session_token|s3_secret\w*|s3_session_token)\s*=\s*'?)((?:[^'\s]|'')+)`)

// Redact masks the credentials of connection strings in s. Every byte keeps its offset.
func Redact(s string) string {
	matches := secret.FindAllStringSubmatchIndex(s, -1)
	if matches == nil {
		return s
	}
	masked := []byte(s)
	for _, match := range matches {
		for i := match[2]; i < match[3]; i++ {
			masked[i] = '*'
		}
	}
	return string(masked)
}
