package flowfile

import (
	"strings"

	"github.com/etl-run/etl/parser/hocon"
	"github.com/etl-run/etl/parser/tr"
)

// cyrillicMode is "mode" as the vendor's examples spell it.
const cyrillicMode = "mod\u0435"

func (g *graph) filter(node *Node, o *object) *Filter {
	f := &Filter{Inputs: g.inputs(o.get("input")), All: o.get("mode", cyrillicMode).choice("first", "first", "all") == "all"}
	for _, e := range o.need("filter").list() {
		block := e.object()
		block.what = "a block of the filter"
		f.Blocks = append(f.Blocks, g.block(node, f, block, block.need("condition")))
	}
	fallback := o.get("default")
	if !fallback.isSet() {
		g.fail(o.pos, `%s needs "default", for the events that meet no condition; to drop them, write default: { destination: decline }`, o.what)
		return f
	}
	block := fallback.object()
	f.Default = g.block(node, f, block, block.get("condition"))
	return f
}

func (l *loader) inputs(input entry) []Format {
	o := input.objectOr("type")
	defer o.close()
	additional := o.get("additional").list()
	formats := []Format{input.inFilter(input.complete(l.readFormat(o)))}
	for _, e := range additional {
		o := e.objectOr("type")
		if f := e.inFilter(l.readFormat(o)); f.Type == "avro" && len(f.Schemas) == 0 {
			l.warn(e.pos, "this format is skipped, since Avro cannot be read without a schema")
		} else {
			formats = append(formats, f)
		}
		o.close()
	}
	return formats
}

func (e entry) inFilter(f Format) Format {
	if f.Type == "cloudEvent" {
		e.fail(e.pos, "a filter cannot use the format cloudEvent; read it as json, or route it with OUTPUT.branch in a dsl step")
	}
	return f
}

func (g *graph) block(node *Node, f *Filter, o *object, condition entry) Block {
	defer o.close()
	b := Block{Condition: condition.expression(), Next: Decline}
	if destination := o.get("destination"); !o.quiet && (!destination.is(hocon.Scalar) || destination.text() != decline) {
		b.Next = g.addNext(node, destination)
	}
	// With several inputs, which one an event has is known only when it comes.
	if output := o.get("output", "format"); output.isSet() && (len(f.Inputs) > 1 || !output.format().equal(f.Inputs[0])) {
		b.Output = new(output.inFilter(output.outputFormat()))
	}
	if e := o.get("log"); !e.isBlank() {
		log := e.object()
		b.Log = &Log{
			Level:   log.get("level").choice("info", "trace", "debug", "info", "warn", "error"),
			Message: log.need("message").logArgument(),
			EventID: log.get("eventId").logArgument(),
			Input:   log.get("input").logArgument(),
			Output:  log.get("output").logArgument(),
		}
		log.close()
	}
	return b
}

var quoteEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// logArgument is an expression that may have lost its inner quotes to the
// file's own syntax. Then the paths between its || are evaluated, and the rest is text.
func (e entry) logArgument() Code {
	x := e.expand()
	if x.text == "" {
		return Code{}
	}
	code := Code{x.text, e.value.TextPos}
	if _, err := tr.ParseExpression(code.Text, code.Pos); err == nil {
		return code
	}
	parts := strings.Split(x.text, "||")
	for i, part := range parts {
		expression, _ := tr.ParseExpression(strings.TrimSpace(part), code.Pos)
		_, isPath := expression.(*tr.Path)
		_, isLiteral := expression.(*tr.Literal)
		if isPath && strings.ContainsAny(part, ".[") || isLiteral && strings.ContainsAny(part, `"'`) {
			parts[i] = strings.TrimSpace(part)
			continue
		}
		// One space on each side belongs to the ||.
		if i > 0 {
			part = strings.TrimPrefix(part, " ")
		}
		if i < len(parts)-1 {
			part = strings.TrimSuffix(part, " ")
		}
		parts[i] = `"` + quoteEscapes.Replace(part) + `"`
	}
	code.Text = strings.Join(parts, " || ")
	if _, err := tr.ParseExpression(code.Text, code.Pos); err != nil {
		return e.expression()
	}
	e.warn(e.pos, `%s is not an expression, so all but its paths are taken as text; keep the inner quotes, as in "\"id \" || in.id"`, e.key)
	return code
}
