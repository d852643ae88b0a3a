package substrait

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// maxDepth bounds the nesting of messages. A relation takes two levels and a function call three.
const maxDepth = 10_000

var errTooDeep = fmt.Errorf("the Substrait plan is nested too deeply: the limit is a depth of %d messages", maxDepth)

func decode(data []byte) (p *pb.Plan, err error) {
	p, format := &pb.Plan{}, "binary"
	err = proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, p)
	// A binary plan can begin with what JSON takes for space and a brace, so JSON is the second guess.
	source := bytes.TrimLeft(bytes.TrimPrefix(data, []byte("\uFEFF")), " \t\r\n")
	if bytes.HasPrefix(source, []byte("{")) && (err != nil || len(p.GetRelations()) == 0) {
		format, err = "JSON", decodeJSON(source, p)
	}
	switch {
	case err == nil:
		return p, nil
	case strings.Contains(err.Error(), "exceeded max"):
		return nil, errTooDeep
	}
	return nil, fmt.Errorf("not a %s Substrait plan: %s", format, text.Escape(text.Shorten(err.Error(), 200)))
}

// renamedJoin matches the join types that have since gained LEFT in their names.
var renamedJoin = regexp.MustCompile(`("type"\s*:\s*"JOIN_TYPE_)((?:SEMI|ANTI|SINGLE)")`)

// decodeJSON skips unknown fields around the relations, where older plans declare their extensions differently.
// Within them an unknown field or enum value could change the result, and is an error.
func decodeJSON(source []byte, p *pb.Plan) error {
	source = renamedJoin.ReplaceAll(source, []byte("${1}LEFT_${2}"))
	var parts struct{ Relations []json.RawMessage }
	if err := json.Unmarshal(source, &parts); err != nil {
		return err
	}
	options := protojson.UnmarshalOptions{RecursionLimit: maxDepth, DiscardUnknown: true, Resolver: anyType{protoregistry.GlobalTypes}}
	if err := options.Unmarshal(source, p); err != nil {
		return err
	}
	for i, relation := range parts.Relations {
		options.DiscardUnknown = bytes.Contains(relation, []byte(`"@type"`)) // an extension's fields cannot be known
		if err := options.Unmarshal(relation, &pb.PlanRel{}); err != nil {
			return fmt.Errorf("relation %d: %w", i, err)
		}
	}
	return nil
}

// anyType reads the payload of every extension as empty, so that a hint can be skipped and an enhancement named.
type anyType struct{ *protoregistry.Types }

func (anyType) FindMessageByURL(string) (protoreflect.MessageType, error) {
	return (&emptypb.Empty{}).ProtoReflect().Type(), nil
}

// contains reports whether m, or any message within it, matches.
func contains(m proto.Message, matches func(proto.Message) bool) (found bool) {
	_ = protorange.Options{Resolver: (*protoregistry.Types)(nil)}.Range(m.ProtoReflect(), func(path protopath.Values) error {
		if inner, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok && matches(inner.Interface()) {
			found = true
			return protorange.Terminate
		}
		return nil
	}, nil)
	return found
}

// variant returns the name of the field that is set in m's first oneof, and the message in it if it is one.
func variant(m proto.Message) (string, proto.Message) {
	r := m.ProtoReflect()
	field := r.WhichOneof(r.Descriptor().Oneofs().Get(0))
	switch {
	case field == nil:
		return "", nil
	case field.Message() == nil:
		return string(field.Name()), nil
	}
	return string(field.Name()), r.Get(field).Message().Interface()
}

func unsupported(what string) error { return errors.New(what + " is not supported") }

// unsupportedVariant refuses the kind of relation, expression, type or literal that m is.
func unsupportedVariant(noun string, m proto.Message) error {
	name, _ := variant(m)
	if name == "" {
		return fmt.Errorf("the %s is missing, or of a kind that this version of Substrait does not have", noun)
	}
	return unsupported("the " + name + " " + noun)
}

// checkKnown refuses a message with a field from a later version, which could change its meaning.
func checkKnown(m proto.Message) error {
	if r := m.ProtoReflect(); len(r.GetUnknown()) > 0 {
		return fmt.Errorf("%s has a field that this version of Substrait does not have", r.Descriptor().Name())
	}
	return nil
}

// checkExtension lets optimizations pass, which a reader may ignore, and refuses an enhancement, which it may not.
func checkExtension(e *extensions.AdvancedExtension) error {
	if e.GetEnhancement() != nil {
		return unsupported("the enhancement " + text.Quote(e.GetEnhancement().GetTypeUrl()))
	}
	return nil
}

// placeError is an error and the steps that lead to it from the root.
type placeError struct {
	err   error
	steps []string // innermost first
}

// within records that err, which may be nil, arose inside the given step.
func within(step string, err error) error {
	if err == nil {
		return nil
	}
	var placed *placeError
	if !errors.As(err, &placed) {
		placed = &placeError{err: err}
	}
	placed.steps = append(placed.steps, step)
	return placed
}

func withinItem(list string, i int, err error) error {
	return within(fmt.Sprintf("%s[%d]", list, i), err)
}

func (e *placeError) Error() string {
	const shown = 24
	steps := slices.Clone(e.steps)
	if slices.Reverse(steps); len(steps) > shown {
		steps = slices.Concat(steps[:shown/3], []string{fmt.Sprintf("(%d more)", len(steps)-shown)}, steps[len(steps)-2*shown/3:])
	}
	return fmt.Sprintf("%v, at %s", e.err, strings.Join(steps, "."))
}

func (e *placeError) Unwrap() error { return e.err }
