package facts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
)

func TestKeys(t *testing.T) {
	session := interp.New(interp.Options{})
	err := session.Exec(t.Context(), `
		table o (id int64 not null, c int64, note string) unique (id);
		table c (cid int64, name string) unique (cid);
		table l (oid int64 not null, line int32 not null) unique (oid, line);`)
	if err != nil {
		t.Fatal(err)
	}
	// A question mark says that rows with a null in the key may repeat.
	for pipeline, want := range map[string]string{
		"scan c":                                                              "[c.cid]?",
		"scan c | filter cid > 0":                                             "[c.cid]",
		"scan c | filter cid is null":                                         "[c.cid]?",
		"scan l | filter line = 1":                                            "[l.oid]",
		"scan l | project oid":                                                "",
		"scan o | project id + 0 as x, id as y":                               "[y]",
		"scan o | aggregate count(*) as n by c":                               "[o.c]",
		"scan o | aggregate count(*) as n":                                    "[]",
		"scan o | union (scan o)":                                             "",
		"scan o | join (scan c) on o.c = cid":                                 "[o.id]",
		"scan l | join (scan o) on oid = id | project id, line":               "[o.id l.line]",
		"scan c | left join (scan o) on o.c = cid | project id":               "[o.id]?",
		"scan c | left join (scan o) on o.c = cid | project cid":              "",
		"scan o | join (scan c) on o.c is not distinct from cid | project id": "",
		"scan l | semi join (scan o) on oid > id":                             "[l.oid l.line]",
		"scan o | full join (scan c | limit 1) on true":                       "[o.id]?",
	} {
		node, err := session.Logical(pipeline)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, key := range facts.New().Keys(node) {
			got = append(got, fmt.Sprint(key.Columns)+map[bool]string{true: "?"}[key.NullsRepeat])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the keys %v, want %s", pipeline, got, want)
		}
	}
}
