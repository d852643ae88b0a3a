package substrait

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"

	"github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// What Substrait cannot say of a stage is JSON in an enhancement, which a reader may not ignore.
// The plan has one of stageType, and the common part of each relation one of nodeType.
const (
	stageType = "io.github.unshuffle-go/stage.v1+json"
	nodeType  = "io.github.unshuffle-go/node.v1+json"
)

// A packed is a Substrait message in its JSON form.
type packed = json.RawMessage

type stageDetail struct {
	ID      int            `json:"id"`
	Filters []filterDetail `json:"filters,omitempty"` // the others number them from 1
	Inputs  []inputDetail  `json:"inputs,omitempty"`
	Outputs []outputDetail `json:"outputs"`
}

type filterDetail struct {
	Name       string `json:"name"`
	NullsMatch []bool `json:"nulls_match"`
}

type inputDetail struct {
	Stage     int         `json:"stage"`
	Output    int         `json:"output"`
	Types     []packed    `json:"types"`
	Names     [][2]string `json:"names"`
	Mapping   []byte      `json:"mapping"`
	Broadcast bool        `json:"broadcast,omitempty"`
	Merge     []packed    `json:"merge,omitempty"` // SortField
	Filter    int         `json:"filter,omitempty"`
}

type outputDetail struct {
	Kind       plan.ExchangeKind `json:"kind,omitempty"`
	Target     packed            `json:"target"` // ExchangeRel, with no input
	StrayNulls bool              `json:"stray_nulls,omitempty"`
	Mapping    []byte            `json:"mapping"`
	Filter     int               `json:"filter,omitempty"`
}

// An operator names the physical node that a relation stands for.
type operator string

const (
	opInput          operator = "input"
	opScan           operator = "scan"
	opEmpty          operator = "empty"
	opFilter         operator = "filter"
	opProject        operator = "project"
	opJoin           operator = "hash_join"
	opAggregate      operator = "hash_aggregate"
	opWindow         operator = "window"
	opSort           operator = "partition_sort"
	opLimit          operator = "limit"
	opPartitionLimit operator = "partition_limit"
	opGroupLimit     operator = "group_limit"
	opUnion          operator = "union"
	opUnnest         operator = "unnest"
	opExchange       operator = "exchange"
	opSendFilter     operator = "send_filter"
	opApplyFilter    operator = "apply_filter"
)

// nodeDetail has the fields of every operator. Each uses a few.
type nodeDetail struct {
	Op operator `json:"op"`
	// Names has the qualifier and the name of each column that the node defines.
	Names [][2]string `json:"names,omitempty"`
	Keys  []packed    `json:"keys,omitempty"`  // Expression
	Order []packed    `json:"order,omitempty"` // SortField
	Count int64       `json:"count,omitempty"` // of rows, or of a join's keys

	Input       int               `json:"input,omitempty"`
	Alias       string            `json:"alias,omitempty"`
	Table       string            `json:"table,omitempty"` // a fingerprint
	Pruned      []int             `json:"pruned,omitempty"`
	BuildLeft   bool              `json:"build_left,omitempty"`
	Sorted      []directionDetail `json:"sorted,omitempty"`
	Streams     bool              `json:"streams,omitempty"`
	Phase       plan.Phase        `json:"phase,omitempty"`
	Frames      []frameDetail     `json:"frames,omitempty"`
	Rank        plan.MeasureFunc  `json:"rank,omitempty"`
	Interleaved bool              `json:"interleaved,omitempty"`
	Exchange    *outputDetail     `json:"exchange,omitempty"`
	InTurn      bool              `json:"in_turn,omitempty"`
	Filter      int               `json:"filter,omitempty"`
	Senders     [][]int           `json:"senders,omitempty"`
	Steady      bool              `json:"steady,omitempty"`
}

// directionDetail is the order of one key of a merge join.
type directionDetail struct {
	Descending bool `json:"descending,omitempty"`
	NullsFirst bool `json:"nulls_first,omitempty"`
}

// frameDetail has offsets that may be fractions or intervals, which Substrait's may not.
type frameDetail struct {
	Unit    plan.FrameUnit    `json:"unit"`
	Kinds   [2]plan.BoundKind `json:"kinds"`
	Offsets []packed          `json:"offsets"` // two literal Expressions
}

func (ex *exporter) pack(m proto.Message) packed {
	data, err := protojson.Marshal(m)
	if err != nil {
		ex.refuse("text that is not UTF-8")
		return nil
	}
	return data
}

func packAll[M proto.Message](ex *exporter, messages []M) (all []packed) {
	for _, m := range messages {
		all = append(all, ex.pack(m))
	}
	return all
}

func unpackAll[M any, P interface {
	*M
	proto.Message
}](all ...packed) ([]P, error) {
	messages := make([]P, len(all))
	for i, data := range all {
		messages[i] = new(M)
		if err := (protojson.UnmarshalOptions{RecursionLimit: maxDepth}).Unmarshal(data, messages[i]); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func enhancement[D stageDetail | nodeDetail](ex *exporter, url string, detail D) *extensions.AdvancedExtension {
	data, err := json.Marshal(detail)
	if err != nil {
		ex.refuse("so deep an expression")
	}
	return &extensions.AdvancedExtension{Enhancement: &anypb.Any{TypeUrl: url, Value: data}}
}

func detailOf[D stageDetail | nodeDetail](e *extensions.AdvancedExtension, url string) (detail D, _ error) {
	if e.GetEnhancement().GetTypeUrl() != url {
		return detail, fmt.Errorf("the enhancement %s is missing, so this is no stage that ExportStage wrote", url)
	}
	decoder := json.NewDecoder(bytes.NewReader(e.GetEnhancement().GetValue()))
	decoder.DisallowUnknownFields() // one from a later version could change the result
	err := decoder.Decode(&detail)
	return detail, err
}

// fingerprint sums up what a stage relies on in a table. Files count by their own names, as workers may mount them elsewhere.
func fingerprint(table *plan.Table) string {
	h, p := sha256.New(), table.Partitioning()
	text := fmt.Sprintln(p.Layout.Spell(slice.Map(p.Keys, plan.Expr.String), false), p.StrayNulls, table.Order())
	for _, c := range table.Columns() {
		text += fmt.Sprintln(c, plan.TypeName(c.Type()))
	}
	h.Write([]byte(text))
	if source, ok := table.Source().(interface{ Files(partition int) []string }); ok {
		for partition := range p.Layout.Partitions() {
			for _, file := range source.Files(partition) {
				h.Write(fmt.Appendln(nil, partition, path.Base(filepath.ToSlash(file))))
			}
		}
	}
	return fmt.Sprintf("%.16x", h.Sum(nil))
}
