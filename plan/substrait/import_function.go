package substrait

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// callMessage is what scalar, aggregate and window functions have in common.
type callMessage interface {
	proto.Message
	GetFunctionReference() uint32
	GetArguments() []*pb.FunctionArgument
	GetOptions() []*pb.FunctionOption
	GetOutputType() *pb.Type
}

// An invocation is a call whose arguments are imported.
type invocation struct {
	declaration
	args    []plan.Expr
	enums   []string // in upper case
	options map[string]string
	output  *pb.Type
}

func (c invocation) quotedName() string { return text.Quote(c.name) }

// checkPlain refuses enum arguments, for a function that takes none. Early plans gave the overflow option as one.
func (c invocation) checkPlain() error {
	for _, enum := range c.enums {
		if enum != "ERROR" {
			return unsupported("the argument " + text.Quote(enum) + " of " + c.quotedName())
		}
	}
	return nil
}

// behaviours lists, for each option, the values that can be honoured.
var behaviours = map[string][]string{
	"overflow":            {"ERROR"},
	"on_division_by_zero": {"ERROR"},
	"on_domain_error":     {"ERROR"},
	"division_type":       {"TRUNCATE"},
	"rounding":            {"TIE_TO_EVEN"}, // of float arithmetic
	"char_set":            {"UTF8"},
	"case_sensitivity":    {"CASE_SENSITIVE", "CASE_INSENSITIVE"},
	"null_handling":       {"ACCEPT_NULLS", "IGNORE_NULLS"},
	"negative_start":      {"WRAP_FROM_END", "LEFT_OF_BEGINNING"},
	"ignore_nulls":        {"TRUE", "FALSE"}, // any_value may give any value either way
	"distribution":        {"SAMPLE", "POPULATION"},
	"on_log_zero":         {"ERROR"},
	"indexing":            {"ONE", "ZERO"},
}

func (s *scope) invocation(m callMessage) (c invocation, err error) {
	var declared bool
	if c.declaration, declared = s.im.functions[m.GetFunctionReference()]; !declared {
		return c, fmt.Errorf("the plan declares no function with anchor %d", m.GetFunctionReference())
	}
	if c.output = m.GetOutputType(); c.urn != plannerURN {
		c.name = strings.ToLower(c.name)
	}
	arguments := m.GetArguments()
	if old, ok := m.(interface{ GetArgs() []*pb.Expression }); ok && len(arguments) == 0 {
		arguments = slice.Map(old.GetArgs(), valueArgument)
	}
	c.args = make([]plan.Expr, 0, len(arguments))
	for i, argument := range arguments {
		//nolint:staticcheck // Early plans write an enum as an expression.
		if old := argument.GetValue().GetEnum(); old != nil || argument.GetValue() == nil && argument.GetType() == nil {
			if enum := argument.GetEnum() + old.GetSpecified(); enum != "" {
				c.enums = append(c.enums, strings.ToUpper(enum))
			}
			continue
		}
		arg, err := s.expression(argument.GetValue())
		if err != nil {
			return c, within(text.Escape(text.Shorten(c.name, 40)), withinItem("arguments", i, err))
		}
		c.args = append(c.args, arg)
	}
	for _, option := range m.GetOptions() {
		if err := c.choose(option); err != nil {
			return c, err
		}
	}
	return c, checkKnown(m)
}

// choose takes the first preference that can be honoured.
func (c *invocation) choose(option *pb.FunctionOption) error {
	name := strings.ToLower(option.GetName())
	honoured := behaviours[name]
	if name == "rounding" && c.name == "round" {
		honoured = []string{"TIE_AWAY_FROM_ZERO"}
	} else if name == "ignore_nulls" && c.name != "any_value" {
		honoured = nil
	}
	for _, preference := range option.GetPreference() {
		if value := strings.ToUpper(preference); slices.Contains(honoured, value) {
			if c.options == nil {
				c.options = map[string]string{}
			}
			c.options[name] = value
			return nil
		}
	}
	return unsupported(fmt.Sprintf("the option %s = %s of %s", text.Quote(name), text.Quote(strings.Join(option.GetPreference(), ", ")), c.quotedName()))
}

func (s *scope) scalarFunction(m *pb.Expression_ScalarFunction) (plan.Expr, error) {
	c, err := s.invocation(m)
	if err != nil {
		return nil, err
	}
	if c.name == "divide" && c.urn != plannerURN {
		if err := c.divideExactly(); err != nil {
			return nil, err
		}
	}
	e, err := s.im.translate(c)
	if err != nil {
		return nil, err
	}
	return s.im.asOutput(e, c.output)
}

// divideExactly keeps the fraction of a division of integers whose declared result has one, as Ibis writes a true division.
func (c invocation) divideExactly() (err error) {
	to := arrow.PrimitiveTypes.Float64
	switch {
	case c.output.GetDecimal() != nil:
		to = &arrow.Decimal128Type{Precision: 20}
	case c.output.GetFp64() == nil && c.output.GetFp32() == nil:
		return nil
	}
	if len(c.args) == 2 && arrow.IsInteger(c.args[0].Type().ID()) && arrow.IsInteger(c.args[1].Type().ID()) {
		c.args[0], err = plan.NewCast(c.args[0], to)
	}
	return err
}

// asOutput casts a result to the kind of number or time that the plan declares for it. A declared decimal is
// not followed, as producers disagree about its digits, and some declare fewer than the values have.
func (im *importer) asOutput(e plan.Expr, output *pb.Type) (plan.Expr, error) {
	if output == nil {
		return e, nil
	}
	declared, err := im.dataType(output)
	if err != nil {
		return nil, within("output_type", err)
	}
	from, to := e.Type().ID(), declared.ID()
	numeric := func(id arrow.Type) bool { return arrow.IsInteger(id) || arrow.IsFloating(id) }
	temporal := func(id arrow.Type) bool { return id == arrow.DATE32 || id == arrow.TIMESTAMP }
	if im.producer == producer || from != to && (numeric(to) && (numeric(from) || from == arrow.DECIMAL128) || temporal(from) && temporal(to)) {
		return plan.NewCast(e, declared)
	}
	return e, nil
}

// opposites holds the functions that are the negation of another.
var opposites = map[string]string{
	"is_not_null": "is_null", "is_distinct_from": "is_not_distinct_from",
	"is_not_true": "is_true", "is_not_false": "is_false", "is_not_unknown": "is_unknown",
}

func (im *importer) translate(c invocation) (plan.Expr, error) {
	switch {
	case c.urn == plannerURN:
		return im.plannerFunction(c)
	case c.urn == ownURN && function.ScalarNamed(c.name) != nil && !function.ScalarNamed(c.name).Operator:
		return plan.NewCall(plan.Op(c.name), c.args...)
	case c.name == "extract" || c.name == "date_part" || c.name == "datepart":
		return extract(c)
	}
	if err := c.checkPlain(); err != nil {
		return nil, err
	}
	var b builder
	if c.name == "ilike" || c.options["case_sensitivity"] == "CASE_INSENSITIVE" {
		for i := range c.args[:min(len(c.args), 2)] {
			c.args[i] = b.call(plan.OpLower, c.args[i])
		}
	}
	if positive, ok := opposites[c.name]; ok {
		c.name = positive
		return b.done(b.call(plan.OpNot, b.keep(im.translate(c))))
	}
	if e := im.compose(&b, c); e != nil {
		return b.done(e)
	}
	// A planner's own function hides a built-in one, if it takes these arguments.
	f := function.SubstraitScalar(c.name)
	hidden := slices.ContainsFunc(im.catalog.Functions, func(f *plan.Function) bool { return strings.EqualFold(f.Name, c.name) })
	if hidden && im.producer != producer && (f == nil || !f.Operator) {
		if e, err := im.plannerFunction(c); err == nil {
			return e, nil
		}
	}
	if f != nil && len(c.args) >= f.Least && len(c.args) <= f.Most {
		return b.done(b.call(plan.Op(f.Name), c.args...))
	}
	if hidden {
		return im.plannerFunction(c)
	}
	return nil, unsupported(fmt.Sprintf("the function %s of %s", c.quotedName(), text.Count(len(c.args), "argument")))
}

func (im *importer) plannerFunction(c invocation) (plan.Expr, error) {
	functions := im.catalog.Functions
	i, err := find("function", c.name, len(functions), func(i int) string { return functions[i].Name })
	if err != nil {
		return nil, err
	}
	return functions[i].Call(c.args...)
}

// compose spells out a function in operations. It returns nil for one that it does not know.
func (im *importer) compose(b *builder, c invocation) plan.Expr {
	args := c.args
	is := func(name string, arity ...int) bool { return c.name == name && slices.Contains(arity, len(args)) }
	switch {
	case c.name == "and":
		return b.keep(plan.And(args...))
	case c.name == "or":
		for len(args) < 2 {
			args = append(args, boolean(false))
		}
		return b.call(plan.OpOr, args...)
	case is("xor", 2):
		return b.call(plan.OpNotEqual, args...)
	case is("and_not", 2):
		return b.call(plan.OpAnd, args[0], b.call(plan.OpNot, args[1]))
	case is("is_true", 1), is("is_false", 1):
		return b.call(plan.OpNotDistinct, args[0], boolean(c.name == "is_true"))
	case is("is_unknown", 1):
		return b.call(plan.OpIsNull, args[0])
	case is("between", 3):
		return b.call(plan.OpAnd, b.call(plan.OpGreaterEqual, args[0], args[1]), b.call(plan.OpLessEqual, args[0], args[2]))
	case is("divide", 2) && arrow.IsInteger(args[0].Type().ID()) && arrow.IsInteger(args[1].Type().ID()):
		return b.call(plan.OpQuotient, args...)
	case is("divide", 2):
		return b.call(plan.OpDivide, args...)
	case c.name == "concat":
		for i := range args {
			if im.fromDataFusion() || c.options["null_handling"] == "IGNORE_NULLS" {
				args[i] = b.call(plan.OpCoalesce, b.keep(plan.NewCast(args[i], stringType)), str(""))
			}
		}
		return b.call(plan.OpConcat, args...)
	case is("like", 2, 3), is("ilike", 2, 3):
		return b.call(plan.OpLike, im.likeArguments(args)...)
	case is("substring", 2, 3), is("substr", 2, 3):
		return substring(b, args, im.fromDataFusion() || c.options["negative_start"] == "LEFT_OF_BEGINNING")
	case is("logb", 2):
		return b.call("log", args[1], args[0])
	case (c.name == "greatest" || c.name == "least") && len(args) > 0:
		// Substrait's own are null if any argument is. Engines' functions of these names skip nulls.
		var branches []plan.Expr
		for i := 0; i < len(args) && isStandard(c.urn) && !im.fromDataFusion(); i++ {
			branches = append(branches, b.call(plan.OpIsNull, args[i]), null(arrow.Null))
		}
		if branches == nil {
			return b.call(plan.Op(c.name), args...)
		}
		return b.call(plan.OpCase, append(branches, b.call(plan.Op(c.name), args...))...)
	case c.name == "regexp_replace" && isStandard(c.urn) && !im.fromDataFusion():
		return b.keep(nil, unsupported("Substrait's regexp_replace, which has ICU's syntax,"))
	case is("date_bin", 2), is("date_bin", 3) && isEpoch(args[2]):
		return b.call(plan.OpDateBin, args[:2]...)
	}
	return nil
}

func isStandard(urn string) bool { return strings.Contains(urn, "functions_") }

func isEpoch(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && (l.Value() == layout.Timestamp(0) || l.Value() == layout.Instant(0))
}

// likeArguments drops a null escape, which means the default: a backslash in DataFusion, and otherwise none.
func (im *importer) likeArguments(args []plan.Expr) []plan.Expr {
	if escape, ok := args[len(args)-1].(*plan.Literal); len(args) == 3 && (!ok || !escape.Value().IsNull()) {
		return args
	}
	if pattern, ok := args[1].(*plan.Literal); im.fromDataFusion() && (!ok || strings.Contains(pattern.Value().Text(), `\`)) {
		return []plan.Expr{args[0], args[1], str(`\`)}
	}
	return args[:2]
}

// substring counts positions left of the first character as empty ones. Unless leftOfBeginning is set that is only
// position 0, and a negative start counts from the end.
func substring(b *builder, args []plan.Expr, leftOfBeginning bool) plan.Expr {
	if isPositive(args[1]) {
		return b.call(plan.OpSubstring, args...)
	}
	start := b.keep(plan.NewCast(args[1], int64Type))
	before := b.call(plan.OpEqual, start, integer(0))
	if leftOfBeginning {
		before = b.call(plan.OpLess, start, integer(1))
	}
	if args[1] = b.call(plan.OpCase, before, integer(1), start); len(args) == 3 {
		args[2] = b.call(plan.OpCase, before, b.call(plan.OpAdd, args[2], b.call(plan.OpSubtract, start, integer(1))), args[2])
	}
	return b.call(plan.OpSubstring, args...)
}

func isPositive(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && l.Value().Kind() == layout.KindExact && l.Value().Compare(layout.Int(0)) > 0
}

var timeParts = []plan.Op{plan.OpYear, plan.OpQuarter, plan.OpMonth, plan.OpDay, plan.OpHour, plan.OpMinute, plan.OpSecond}

// extractedParts gives Substrait's names of parts in the plan language. Its days of the week count from 1.
var extractedParts = map[string]string{
	"ISO_YEAR": "isoyear", "ISO_WEEK": "week", "DAY_OF_YEAR": "doy", "MONDAY_DAY_OF_WEEK": "isodow", "SUNDAY_DAY_OF_WEEK": "sunday dow",
}

// extract takes a part, as an enum or a string; perhaps whether it counts from ONE or ZERO; a time; and perhaps a zone.
func extract(c invocation) (plan.Expr, error) {
	constant := func(e plan.Expr) string {
		if l, ok := e.(*plan.Literal); ok {
			return l.Value().Text()
		}
		return ""
	}
	if len(c.enums) == 0 && len(c.args) > 0 {
		c.enums, c.args = []string{constant(c.args[0])}, c.args[1:]
	}
	if len(c.args) == 0 || len(c.args) > 2 || len(c.args) == 2 && constant(c.args[1]) == "" {
		return nil, fmt.Errorf("%s takes a constant part, a date or timestamp, and perhaps a constant zone", c.quotedName())
	}
	part := cmp.Or(extractedParts[c.enums[0]], c.enums[0])
	var b builder
	if len(c.args) == 2 {
		c.args[0] = b.keep(plan.NewCast(c.args[0], timestampIn(constant(c.args[1]))))
	}
	e, err := plan.NewCall("date_part", str(strings.TrimPrefix(part, "sunday ")), c.args[0])
	if err != nil || slices.Contains(c.enums, "MILLISECOND") || slices.Contains(c.enums, "MICROSECOND") { // those count from the last second
		return nil, unsupported("the part " + text.Quote(c.enums[0]) + " of " + c.quotedName() + " for " + plan.TypeName(c.args[0].Type()))
	}
	if part == "sunday dow" {
		e = b.call(plan.OpAdd, e, integer(1))
	}
	if slices.Contains(c.enums, "ZERO") || c.options["indexing"] == "ZERO" {
		e = b.call(plan.OpSubtract, e, integer(1))
	}
	return b.done(e)
}
