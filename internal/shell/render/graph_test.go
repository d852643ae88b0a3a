package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestUsersTextStaysTextInPictures(t *testing.T) {
	const markup = "a\"]; <b>&amp; \\N `x` #1; %%{init}%%\n"
	if got, want := dotText(markup, "b"), `"a\"]; <b>&amp;amp; \\N `+"`x`"+` #1; %%{init}%%\\n\nb"`; got != want {
		t.Errorf("DOT: got %s, want %s", got, want)
	}
	want := `"a#34;#93;#59; #60;b#62;#38;amp#59; #92;N #96;x#96; #35;1#59; #37;#37;#123;init#125;#37;#37;#92;n<br>b"`
	if got := mermaidText(markup, "b"); got != want {
		t.Errorf("Mermaid: got %s, want %s", got, want)
	}
	var out strings.Builder
	if err := (Printer{Out: &out, Format: Mermaid}).Prose("a\n%%{init: {}}%%"); err != nil || out.String() != "%% a\n%% %% {init: {}}%%\n" {
		t.Errorf("comments: got %q, error %v", &out, err)
	}
}

func TestExchangeKindsLookDifferent(t *testing.T) {
	seen := map[string]plan.ExchangeKind{}
	for kind, l := range exchangeLooks {
		for _, trait := range []string{l.fill, l.dotShape, l.mermaidOpen + l.mermaidClose} {
			if other, taken := seen[trait]; taken {
				t.Errorf("%s and %s share %s", kind, other, trait)
			}
			seen[trait] = kind
		}
	}
}

func rangeOf(t *testing.T, from, to, step int64) layout.Layout {
	var points []layout.Point
	for i := from; i < to; i += step {
		points = append(points, layout.Point{layout.Int(i)})
	}
	r, err := layout.NewRange(layout.Ordering{{}}, points...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFansHoldExactlyTheChannels(t *testing.T) {
	for a := int64(1); a <= 6; a++ {
		for b := int64(1); b <= 6; b++ {
			m := layout.Relate(rangeOf(t, a, 9, a), rangeOf(t, 1, 9, b)).Mapping
			head, tail, hidden := pickFans(m)
			got, want := map[int][]int{}, map[int][]int{}
			for _, f := range append(head, tail...) {
				for _, s := range f.sources {
					got[s] = append(got[s], f.targets...)
				}
			}
			for s := range m.Sources() {
				want[s] = m.TargetsOf(s)
			}
			if diff := cmp.Diff(want, got); diff != "" || hidden != 0 {
				t.Errorf("steps %d and %d, %d hidden: %s", a, b, hidden, diff)
			}
		}
	}
}

func TestWideRelationshipsStaySmall(t *testing.T) {
	source, target := Side{"a", rangeOf(t, 0, 30_000, 30)}, Side{"b", rangeOf(t, 7, 30_000, 20)}
	for format, limit := range map[Format]int{Table: 40, DOT: 150, Mermaid: 200} {
		var out strings.Builder
		err := Printer{Out: &out, Format: format}.Relationship(source, target, layout.Relate(source.Layout, target.Layout))
		if lines := strings.Count(out.String(), "\n"); err != nil || lines > limit || !strings.Contains(out.String(), "2501 channels of 1502501") {
			t.Errorf("%s: %d lines, error %v:\n%s", format, lines, err, &out)
		}
	}
}
