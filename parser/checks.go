package parser

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// Check is one rule of a check block, variables unexpanded.
type Check struct {
	Kind CheckKind
	// Rule is the value of the key that Kind names: columns, a condition or a number.
	Rule Setting
	// Name and IDColumns are empty unless they are stated.
	Name, IDColumns Setting
	OnFail          OnFail
	// Dialect is that of a condition.
	Dialect sql.Dialect
	// MaxIDs, if set, is how many of the bad rows are recorded.
	MaxIDs int
	// Reduces marks a key that comes before all else. No condition sees the rows that it rejects.
	Reduces bool
}

// CheckKind is the key that states a rule.
type CheckKind string

// The kinds of check.
const (
	NotNull   CheckKind = "notNull"
	Unique    CheckKind = "unique"
	Condition CheckKind = "condition"
	MinRows   CheckKind = "minRows"
	MaxRows   CheckKind = "maxRows"
)

// CountsRows reports whether the check is on the number of rows, and not on each.
func (k CheckKind) CountsRows() bool { return k == MinRows || k == MaxRows }

// OnFail is what follows from a check that is not met.
type OnFail string

// The values of onFail.
const (
	Fail   OnFail = "fail"
	Reject OnFail = "reject"
	Warn   OnFail = "warn"
)

// Checks is what the check blocks of a step say.
type Checks struct {
	Rules []Check
	// RejectFile is set if a rule rejects rows. It and MaxRejects hold for the whole step.
	RejectFile, MaxRejects Setting
	// Order, in Spark's dialect, sorts the rows before they are judged.
	Order   Setting
	Quality *Quality
}

// Rejects reports whether the step may set rows aside.
func (c Checks) Rejects() bool { return c.RejectFile.Value != "" }

// checkConfig declares the keys of a check block.
type checkConfig struct {
	NotNull    string `key:"notNull" help:"Columns that must not be NULL."`
	Unique     string `key:"unique" help:"Columns whose values, taken together, must not repeat. A key that holds a NULL repeats nothing."`
	Condition  string `key:"condition" help:"Local SQL that must be true of each row. NULL is not true."`
	MinRows    string `key:"minRows" help:"The fewest rows that may be left to write."`
	MaxRows    string `key:"maxRows" help:"The most rows that may be left to write."`
	Name       string `key:"name" help:"What messages, the reject file and the run log call the block's rules."`
	IDColumn   string `key:"idColumn" help:"Columns that identify a row in samples and in the run log."`
	OnFail     string `key:"onFail" oneof:"fail,reject,warn" help:"Fail the step, move the rows to the reject file, or only warn. By default fail, or reject in a block that has rejectFile."`
	RejectFile string `key:"rejectFile" help:"The CSV or JSON lines file for the step's rejected rows."`
	MaxRejects string `key:"maxRejects" help:"The most rows that the step may reject, such as 100 or 1%. By default it fails only if it rejects all."`
}

var checkKeys = keys.Of(&checkConfig{})

// checkVocabulary leaves out name, with which ordinary comments start.
func checkVocabulary() []string {
	return slices.DeleteFunc(keyNames(checkKeys), func(name string) bool { return name == "name" })
}

const checkBlockName = "check"

// checkBlock is a check block whose directives are being sorted.
type checkBlock struct {
	at    int
	keys  keySet
	rules []Check
	// faulty says that a line of it has been reported.
	faulty bool
}

func (s *draft) openCheck(d directive) {
	s.checks = append(s.checks, &checkBlock{at: d.nameAt, keys: newKeySet(&checkConfig{})})
}

// sortCheck takes d, which stands in a check block, unless it is the source's or the target's.
func (p *parser) sortCheck(s *draft, d directive) bool {
	block := s.checks[len(s.checks)-1]
	key, ok := keys.Find(checkKeys, d.name)
	kind := CheckKind(key.Name)
	switch {
	case !ok && (s.source.declares(d) || s.target.declares(d)):
		return false
	case !ok:
		known := keyNames(checkKeys)
		p.fail(d.nameAt, "a check has no key %s%s", d.name, cmp.Or(suggest.Hint(d.name, known), "; its keys are "+strings.Join(known, ", ")))
		block.faulty = true
	case d.value == "":
		p.fail(d.valueAt, "%s has no value; give it one or remove the line", key.Name)
		block.faulty = true
	case kind == NotNull, kind == Unique, kind == Condition, kind.CountsRows():
		if err := p.checkRule(kind, d); err != nil {
			p.fail(d.valueAt, "%s: %v", kind, err)
		}
		block.rules = append(block.rules, Check{Kind: kind, Rule: p.setting(d), Dialect: p.job.Dialect})
	default:
		p.set(block.keys, d)
	}
	return true
}

func (p *parser) setting(d directive) Setting {
	if d.value == "" {
		return Setting{}
	}
	return Setting{Name: d.name, Value: d.value, Pos: p.pos(d.valueAt)}
}

func (p *parser) checkRule(kind CheckKind, d directive) (err error) {
	switch {
	case kind == Condition:
		return checkCondition(p.job.Dialect, d.value)
	case hasVariable(d.value):
	case kind.CountsRows():
		_, err = ParseRowCount(d.value)
	default:
		_, err = ParseColumns(d.value)
	}
	return err
}

// checkCondition makes sure that text stays one expression when it is put in parentheses.
func checkCondition(dialect sql.Dialect, text string) error {
	tokens, err := dialect.Lex(text)
	if syntax, ok := errors.AsType[*sql.SyntaxError](err); ok {
		return errors.New(syntax.Message)
	}
	depth := 0
	for _, token := range tokens {
		switch {
		case token.Is(";"):
			return errors.New("it is one expression, such as total >= 0; remove the semicolon")
		case token.Is("("):
			depth++
		case token.Is(")") && depth == 0:
			return errors.New("a parenthesis is closed that was never opened")
		case token.Is(")"):
			depth--
		}
	}
	if depth > 0 {
		return errors.New(`a parenthesis is never closed; for several lines, write "condition=|" and start each with "--  |"`)
	}
	return nil
}

// finishChecks gives the step the rules of its blocks.
func (p *parser) finishChecks(s *draft) {
	ofStep, rejecting := map[string]directive{}, -1
	for _, block := range s.checks {
		given := block.keys.given
		for _, name := range []string{"rejectFile", "maxRejects"} {
			earlier, repeated := ofStep[name]
			if d, ok := given[name]; ok && repeated && d.value != earlier.value {
				p.fail(d.valueAt, "a step has one %s for all its checks, and line %d sets another; remove one of the two", name, p.pos(earlier.nameAt).Line)
			} else if ok {
				ofStep[name] = d
			}
		}
		if p.finishBlock(s, block) && rejecting < 0 {
			rejecting = block.at
		}
	}
	file, hasFile := ofStep["rejectFile"]
	s.Checks.RejectFile, s.Checks.MaxRejects = p.setting(file), p.setting(ofStep["maxRejects"])
	switch {
	case len(s.checks) > 0 && s.Mode == datasource.Execute:
		p.fail(s.checks[0].at, "writeMode=execute has no rows to check; check them in a step of their own, with target=do_nothing")
	case slices.ContainsFunc(s.checks, func(block *checkBlock) bool { return block.faulty }):
	case rejecting < 0:
		for name, d := range ofStep {
			p.fail(d.nameAt, "%s has no effect, as no check rejects rows; set onFail=reject, or remove it", name)
		}
	case !hasFile:
		p.fail(rejecting, `rejected rows need a place; add the line "--  rejectFile=rejects/NAME.csv"`)
	default:
		p.checkRejects(file, ofStep["maxRejects"])
	}
}

// finishBlock reports whether the block rejects rows.
func (p *parser) finishBlock(s *draft, block *checkBlock) bool {
	given, onFail := block.keys.given, Fail
	if block.keys.has("rejectFile") {
		onFail = Reject
	}
	if d, ok := given["onFail"]; ok {
		onFail = OnFail(strings.ToLower(d.value))
		block.faulty = block.faulty || !slices.Contains([]OnFail{Fail, Reject, Warn}, onFail)
	}
	rejects := false
	for _, rule := range block.rules {
		rule.Name, rule.IDColumns, rule.OnFail = p.setting(given["name"]), p.setting(given["idColumn"]), onFail
		if onFail == Reject && rule.Kind.CountsRows() {
			rule.OnFail = Fail
		}
		rejects = rejects || rule.OnFail == Reject
		s.Checks.Rules = append(s.Checks.Rules, rule)
	}
	switch {
	case block.faulty:
	case len(block.rules) == 0:
		p.lenient(block.at, "the check has no rule; add notNull, unique, condition, minRows or maxRows below it"+keepAsComment)
	case onFail == Reject && !rejects:
		p.fail(block.at, "minRows and maxRows single out no rows to reject; use onFail=fail or warn")
		block.faulty = true
	}
	return rejects
}

func (p *parser) checkRejects(file, limit directive) {
	if i := strings.Index(file.value, "JOB_ID}"); i >= 0 {
		p.fail(file.valueAt+i, "rejectFile: a retry has another JOB_ID, and would repeat the rows; leave it out, since each run gets a file of its own anyway")
	}
	if _, _, err := RejectFormat(file.value); err != nil && !strings.HasSuffix(file.value, "}") {
		p.fail(file.valueAt, "rejectFile: %v", err)
	}
	if _, err := ParseThreshold(limit.value); err != nil && limit.value != "" && !hasVariable(limit.value) {
		p.fail(limit.valueAt, "maxRejects: %v", err)
	}
}

var rejectExtension = lazy.Regexp(`(?i)\.(?:(csv|tsv)|json|jsonl|ndjson)(?:\.gz|\.zst)?$`)

// RejectFormat returns the type of target that writes a reject file, and the extension that says so.
func RejectFormat(file string) (target, extension string, err error) {
	switch m := rejectExtension().FindStringSubmatch(file); {
	case m == nil:
		return "", "", fmt.Errorf("%q has to end in .csv, .tsv, .json, .jsonl or .ndjson, which .gz or .zst may follow", path.Base(file))
	case m[1] != "":
		return "csv", m[0], nil
	default:
		return "json", m[0], nil
	}
}

// ParseColumns reads a comma list of column names, each of which may be in quotes.
func ParseColumns(text string) (names []string, err error) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.Trim(trim(name), "\"`"); name == "" || slices.Contains(names, name) {
			return nil, fmt.Errorf("%q is not a list of distinct columns, such as id,region", text)
		}
		names = append(names, name)
	}
	return names, nil
}

// ParseRowCount reads a number of rows.
func ParseRowCount(text string) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
	}
	return count, nil
}

// Threshold is a number of rows, or else a Percent of those read.
type Threshold struct {
	Rows    int64
	Percent *big.Rat
}

var percentage = lazy.Regexp(`^(100|\d{1,2}(?:\.\d{1,9})?) ?%$`)

// ParseThreshold reads a value of maxRejects.
func ParseThreshold(text string) (t Threshold, err error) {
	if m := percentage().FindStringSubmatch(text); m != nil {
		t.Percent, _ = new(big.Rat).SetString(m[1])
	} else if t.Rows, err = ParseRowCount(text); err != nil {
		err = fmt.Errorf("%q is neither a number of rows, such as 100, nor a share, such as 0.5%%", text)
	}
	return t, err
}

// Allows reports whether rejecting so many of the rows read is within the threshold.
func (t Threshold) Allows(rejected, read int64) bool {
	if t.Percent == nil || rejected == 0 {
		return rejected <= t.Rows
	}
	return big.NewRat(100*rejected, read).Cmp(t.Percent) <= 0
}
