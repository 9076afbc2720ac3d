package tr

import (
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/suggest"
)

// levels are the operators, loosest first.
var levels = [][]string{{"or"}, {"and"}, {"not"}, {"==", "!=", "<", "<=", ">", ">="}, {"||"}, {"+", "-"}, {"*", "/", "%"}, {"-"}}

const (
	notLevel        = 2
	comparisonLevel = 3
	minusLevel      = 7
)

func (r *reader) expression() Expr {
	defer r.nest()()
	return r.operation(0)
}

func (r *reader) operation(level int) Expr {
	if level == len(levels) {
		return r.operand()
	}
	if level == notLevel || level == minusLevel {
		return r.unary(level)
	}
	left := r.operation(level + 1)
	for n := 0; slices.ContainsFunc(levels[level], r.is); n++ {
		operator := r.advance()
		if level == comparisonLevel && n > 0 {
			fail(operator.pos, `comparisons cannot be chained; join them with "and" or "or" (|| joins texts)`)
		}
		if n == maxChain {
			fail(operator.pos, "there are more than %d operators in a row; move parts into variables", maxChain)
		}
		left = &Binary{place{operator.pos}, strings.ToLower(operator.text), left, r.operation(level + 1)}
	}
	return left
}

func (r *reader) unary(level int) Expr {
	at, operator := place{r.token.pos}, levels[level][0]
	if !r.accept(operator) {
		return r.operation(level + 1)
	}
	if level == minusLevel && r.token.kind == number { // as one literal, so that the least long fits its suffix
		return numberLiteral(r.advance(), "-")
	}
	defer r.nest()()
	return &Unary{at, operator, r.unary(level)}
}

var constants = map[string]LiteralKind{"null": Null, "true": True, "false": False}

func (r *reader) operand() Expr {
	if r.accept("(") {
		e := r.expression()
		r.expect(")")
		return e
	}
	if r.token.kind == symbol || r.token.kind == end {
		r.unexpected("a value")
	}
	t := r.advance()
	switch kind, constant := constants[strings.ToLower(t.text)]; {
	case t.kind == quoted:
		return &Literal{place{t.pos}, String, t.text}
	case t.kind == number:
		return numberLiteral(t, "")
	case t.kind == word && constant:
		return &Literal{place: place{t.pos}, Kind: kind}
	case t.kind == word && r.is("("):
		call := r.call(t, asValue)
		if steps := r.steps(false); steps != nil {
			return &Path{place: call.place, Root: Result, Call: call, Steps: steps}
		}
		return call
	}
	return r.path(t, false)
}

func (r *reader) call(t token, as use) *Call {
	name, s, ok := findFunction(t.text)
	switch {
	case !ok:
		fail(t.pos, "unknown function %s%s", t, suggest.Hint(t.text, Functions()))
	case s.use&as == 0 && as == asValue:
		fail(t.pos, "%s has no result; write it as a statement of its own", name)
	case s.use&as == 0:
		fail(t.pos, "the result of %s is not used; assign it to something", name)
	}
	call := &Call{place: place{t.pos}, Function: name}
	r.expect("(")
	if name == "remove" {
		call.Arguments = []Expr{r.removed()}
	} else if !r.is(")") {
		for more := true; more; more = r.accept(",") {
			call.Arguments = append(call.Arguments, r.expression())
		}
	}
	r.expect(")")
	if n := len(call.Arguments); n < s.least || n > s.most {
		fail(t.pos, "%s(%s) takes %s, not %d", name, s.parameters, s.count(), n)
	}
	if name == "query" {
		r.queries = append(r.queries, call)
	}
	return call
}

func (r *reader) removed() *Path {
	if r.token.kind != word && r.token.kind != variable {
		r.unexpected("the path to remove")
	}
	p := r.path(r.advance(), true)
	if p.Event != nil && p.Event.Appends || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Appends }) {
		fail(p.pos, "[] appends, so there is nothing to remove")
	}
	return p
}

var rootNames = []string{"IN", "OUT", "INPUT", "OUTPUT", "Headers", "Environment"}

// path reads the rest of the path that starts with first.
func (r *reader) path(first token, changed bool) *Path {
	p := &Path{place: place{first.pos}}
	switch root := strings.ToLower(first.text); {
	case first.kind == variable:
		slot, ok := r.variables[first.text]
		if !ok {
			fail(first.pos, "the variable %s is not defined%s", first, r.variableHint(first.text))
		}
		p.Root, p.Slot = Variable, slot
	case root == "in":
		p.Root = In
	case root == "out":
		p.Root = Output
	case root == "headers" && changed:
		p.Root, p.Part = Output, Headers
	case root == "headers":
		p.Root, p.Part = Input, Headers
	case root == "input":
		p.Root = Input
		r.eventPart(p, changed)
	case root == "output":
		p.Root = Output
		r.eventPart(p, changed)
	case root == "environment":
		p.Root = Environment
	default:
		fail(first.pos, "unknown name %s%s", first, r.nameHint(first.text))
	}
	if changed && (p.Root == In || p.Root == Input) {
		fail(first.pos, "the input cannot be changed; copy it with OUT = IN, and change OUT")
	}
	p.Steps = r.steps(changed)
	if p.Part > Headers && p.Steps != nil {
		fail(first.pos, "%s is a text, and has no parts", p.Part)
	}
	return p
}

func (r *reader) variableHint(name string) string {
	if near := suggest.Closest(name, slices.Sorted(maps.Keys(r.variables))); near != "" {
		return `; did you mean "$` + near + `"?`
	}
	return `; declare it first with "define"`
}

func (r *reader) nameHint(name string) string {
	if _, ok := r.variables[name]; ok {
		return `; did you mean "$` + name + `"?`
	}
	if hint := suggest.Hint(name, append([]string{"define"}, rootNames...)); len(name) > 2 && hint != "" {
		return hint
	}
	return "; a path starts with " + strings.Join(rootNames, ", ") + ` or a $variable, and text or an odd field name needs quotes, as in IN."a-b"`
}

func (r *reader) eventPart(p *Path, changed bool) {
	if r.is("[") {
		step := r.index(changed)
		p.Event = &step
	}
	part := -1
	if r.accept(".") {
		part = slices.IndexFunc(partNames, r.is)
	}
	if part < 0 {
		hint := ""
		if r.token.kind == word {
			hint = suggest.Hint(r.token.text, partNames)
		}
		fail(r.token.pos, "INPUT and OUTPUT are followed by one of .%s%s", strings.Join(partNames, ", ."), hint)
	}
	r.advance()
	p.Part = Part(part)
}

func (r *reader) steps(changed bool) (steps []Step) {
	for r.is("[") || r.is(".") {
		if len(steps) == maxNesting {
			fail(r.token.pos, "the path has more than %d parts", maxNesting)
		}
		if r.is("[") {
			step := r.index(changed)
			if name, ok := step.Index.(*Literal); ok && name.Kind == String {
				step = Step{Name: name.Text}
			}
			steps = append(steps, step)
			continue
		}
		if r.advance(); r.token.kind != word && r.token.kind != quoted {
			r.unexpected(`a field name, such as .name or ."odd name" (an item is [0])`)
		}
		steps = append(steps, Step{Name: r.advance().text})
	}
	return steps
}

func (r *reader) index(changed bool) Step {
	opened := r.advance()
	if r.accept("]") {
		if !changed {
			fail(opened.pos, "[] appends, and so belongs left of =; to read an item, give its index")
		}
		return Step{Appends: true}
	}
	index := r.expression()
	r.expect("]")
	return Step{Index: index}
}
