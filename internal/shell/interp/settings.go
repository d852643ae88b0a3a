package interp

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// settings holds the parsed values of the settings.
type settings struct {
	targetPartitions, broadcastRows, memoryLimit, maxRows, sparkBranches int64

	layoutRelationships, partialAggregation string
	runtimeFilters, sharedSubplans          string
	sortedOperators                         string
	checkLayouts, engine, sparkRemote       string
	joinOrder                               string
	costWeights                             distribution.Weights
	s3Credentials                           string
	disabledRules                           []string
}

type setting struct {
	name, initial, meaning string
	choices                []string
	apply                  func(s *Session, value string) error
}

var onOff = []string{"on", "off"}

var allSettings = []setting{
	number("target_partitions", runtime.GOMAXPROCS(0), 1, layout.MaxPartitions, "the width of an exchange that the optimizer invents",
		func(s *settings) *int64 { return &s.targetPartitions }),
	number("broadcast_rows", 100_000, 0, math.MaxInt64, "the largest join side that may be broadcast",
		func(s *settings) *int64 { return &s.broadcastRows }),
	choice("layout_relationships", onOff, "off accepts only equal layouts",
		func(s *settings) *string { return &s.layoutRelationships }),
	choice("partial_aggregation", onOff, "aggregate before an exchange too",
		func(s *settings) *string { return &s.partialAggregation }),
	choice("runtime_filters", onOff, "the keys on one side of a join cut the other early",
		func(s *settings) *string { return &s.runtimeFilters }),
	choice("shared_subplans", onOff, "a subplan that is used twice runs once",
		func(s *settings) *string { return &s.sharedSubplans }),
	choice("sorted_operators", onOff, "joins and aggregates of sorted rows need no hash table",
		func(s *settings) *string { return &s.sortedOperators }),
	choice("join_order", []string{"cheapest", "written"}, "the order in which joins run",
		func(s *settings) *string { return &s.joinOrder }),
	{name: "cost_weights", meaning: "changes to the weights row, byte, work and wait, as 'byte = 0.1'", apply: (*Session).setCostWeights},
	{name: "disabled_rules", meaning: "rules to switch off, separated by commas", apply: (*Session).setDisabledRules},
	choice("check_layouts", []string{"scan", "all", "off"}, "which layout claims are checked against rows",
		func(s *settings) *string { return &s.checkLayouts }),
	{name: "memory_limit", initial: "4GB", meaning: "a query's memory, past which it spills", apply: (*Session).setMemoryLimit},
	number("max_rows", 100, 0, math.MaxInt32, "the rows shown in a table; 0 shows all",
		func(s *settings) *int64 { return &s.maxRows }),
	choice("s3_credentials", []string{"environment", "instance", "anonymous"}, "where the keys for S3 come from",
		func(s *settings) *string { return &s.s3Credentials }),
	choice("engine", []string{"local", "spark"}, "where pipelines run",
		func(s *settings) *string { return &s.engine }),
	{name: "spark_remote", meaning: "a Spark Connect server, as 'sc://HOST:PORT'", apply: (*Session).setSparkRemote},
	number("spark_branches", 0, 0, 1024, "the most tasks for an operator with no shuffle on Spark; 0 chooses",
		func(s *settings) *int64 { return &s.sparkBranches }),
}

func number(name string, initial int, least, most int64, meaning string, field func(*settings) *int64) setting {
	return setting{name: name, initial: strconv.Itoa(initial), meaning: meaning, apply: func(s *Session, value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("%s is %s; expected a whole number from %d to the limit of %d", name, quoteValue(value), least, most)
		}
		*field(&s.settings) = n
		return nil
	}}
}

// choice returns a setting whose initial value is its first choice.
func choice(name string, choices []string, meaning string, field func(*settings) *string) setting {
	return setting{name, choices[0], meaning, choices, func(s *Session, value string) error {
		word := strings.ToLower(value)
		if synonym, ok := map[string]string{"true": "on", "false": "off"}[word]; ok {
			word = synonym
		}
		if !slices.Contains(choices, word) {
			return fmt.Errorf("%s is %s; expected %s", name, quoteValue(value), text.Or(choices))
		}
		*field(&s.settings) = word
		return nil
	}}
}

func quoteValue(value string) string { return text.Quote(text.Redact(value)) }

func (s *Session) setMemoryLimit(value string) error {
	// As in Spark, a megabyte of memory is 2^20 bytes.
	binary := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(value), "b"), "i")
	if strings.TrimRight(binary, "kmgt") != binary {
		binary += "ib"
	}
	bytes, err := humanize.ParseBytes(binary)
	if err != nil || bytes == 0 || bytes > 1<<60 {
		return fmt.Errorf("memory_limit is %s; expected a size above 0, such as '256MB' or '4GB'", quoteValue(value))
	}
	s.settings.memoryLimit = int64(bytes)
	if s.options.OnMemoryLimit != nil {
		s.options.OnMemoryLimit(s.settings.memoryLimit)
	}
	return nil
}

func (s *Session) setDisabledRules(value string) error {
	var known, disabled []string
	for _, rule := range s.rules() {
		known = append(known, rule.Name())
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		i := slices.IndexFunc(known, func(rule string) bool { return strings.EqualFold(rule, name) })
		if i < 0 {
			return fmt.Errorf("unknown rule %s%s", quoteValue(name), text.Hint(name, known))
		}
		disabled = append(disabled, known[i])
	}
	s.settings.disabledRules = disabled
	return nil
}

func (s *Session) setCostWeights(value string) error {
	const most = 1e12
	w := distribution.DefaultWeights()
	weights := map[string]*float64{"row": &w.Row, "byte": &w.Byte, "work": &w.Work, "wait": &w.Wait}
	for change := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		name, number, _ := strings.Cut(change, "=")
		weight := weights[strings.ToLower(strings.TrimSpace(name))]
		n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if weight == nil || err != nil || !(n >= 0 && n <= most) {
			return fmt.Errorf("cost_weights has %s; expected row, byte, work or wait, then = and a number from 0 to %g", quoteValue(strings.TrimSpace(change)), most)
		}
		*weight = n
	}
	if w == (distribution.Weights{}) {
		return errors.New("cost_weights makes every plan free; expected some weight above 0")
	}
	s.settings.costWeights = w
	return nil
}

func (s *Session) setSparkRemote(value string) error {
	if value != "" && !strings.HasPrefix(value, "sc://") {
		return errors.New("spark_remote must start with sc://, as in 'sc://HOST:PORT'")
	}
	s.settings.sparkRemote = value
	return nil
}

func findSetting(name string) (setting, error) {
	for _, candidate := range allSettings {
		if strings.EqualFold(candidate.name, name) {
			return candidate, nil
		}
	}
	return setting{}, fmt.Errorf("unknown setting %s%s", text.Quote(name), text.Hint(name, SettingNames()))
}

// Set changes a setting, as the set statement does.
func (s *Session) Set(name, value string) error {
	found, err := findSetting(name)
	if err == nil {
		err = found.apply(s, value)
	}
	if err == nil {
		s.shownSettings[found.name] = text.Redact(value)
	}
	return err
}

// SettingNames lists the settings.
func SettingNames() []string {
	var names []string
	for _, s := range allSettings {
		names = append(names, s.name)
	}
	return names
}

// SettingChoices lists the words that a setting takes, if it takes only some.
func SettingChoices(name string) []string {
	found, _ := findSetting(name) // an unknown setting has none
	return found.choices
}
