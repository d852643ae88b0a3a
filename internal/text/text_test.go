package text

import "testing"

func TestEscape(t *testing.T) {
	for s, want := range map[string]string{
		"plain é 京 👩\u200d🔬 \\": "plain é 京 👩\u200d🔬 \\",
		"a\x1b[2J\r\n\x7f":      `a\x1b[2J\r\n\x7f`,
		"\u009b\u202e\u2028":    `\u009b\u202e\u2028`,
		"\xff\ufffd":            "\\xff\ufffd",
	} {
		if got := Escape(s); got != want {
			t.Errorf("Escape(%q) = %q, want %q", s, got, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for s, want := range map[string]string{
		"set r = 'sc://h:1/;token=a''b;x=y'; scan t": "set r = 'sc://h:1/;**************'; scan t",
		"dial spark://h/;Token=abc failed":           "dial spark://h/;Token=*** failed",
		"set r = 'sc://h:1'; scan t":                 "set r = 'sc://h:1'; scan t",
		"scan t | filter token='x'":                  "scan t | filter token='x'",
	} {
		if got := Redact(s); got != want {
			t.Errorf("Redact(%q) = %q, want %q", s, got, want)
		}
	}
}
