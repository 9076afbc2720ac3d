package tr

import "slices"

// holder is where text can be kept between statements: a variable, a field of
// Environment, or with neither any field of Environment.
type holder struct {
	slot  int
	field string
}

var anyField = holder{slot: -1}

// checkQueries refuses SQL that could contain text of an event. The author's
// own text may choose and assemble it; the event may only choose among such texts.
func (r *reader) checkQueries() {
	if r.queries == nil {
		return
	}
	o := origins{written: map[holder][]*Assign{}, seen: map[holder]bool{}}
	for _, a := range r.assignments {
		if h, ok := holderOf(a.Target); ok {
			o.written[h] = append(o.written[h], a)
		}
	}
	for _, query := range r.queries {
		if o.reachesEvent(query.Arguments[0]) {
			fail(query.pos, `the SQL of query may contain text of an event; write ? in its place and pass the value, as in query("select name from users where id = ?", IN.id)`)
		}
	}
}

func holderOf(p *Path) (holder, bool) {
	switch {
	case p.Root == Variable:
		return holder{slot: p.Slot}, true
	case p.Root != Environment:
		return holder{}, false
	case len(p.Steps) == 0:
		return anyField, true
	}
	return holder{-1, p.Steps[0].Name}, true
}

// origins follows values back through assignments, whatever their order.
type origins struct {
	written map[holder][]*Assign
	seen    map[holder]bool
}

func (o origins) reachesEvent(e Expr) bool {
	switch e := e.(type) {
	case *Binary: // other operators give numbers and booleans
		return e.Operator == "||" && (o.reachesEvent(e.Left) || o.reachesEvent(e.Right))
	case *Call:
		return e.Function == "query" || e.Function == "lookup" || slices.ContainsFunc(e.Arguments, o.reachesEvent)
	case *Path:
		h, ok := holderOf(e)
		if !ok || h.field == "cache" {
			return true
		}
		return o.holdsEvent(h) || h.slot < 0 && o.holdsEvent(anyField) || h == anyField && o.anyFieldHoldsEvent()
	}
	return false
}

func (o origins) anyFieldHoldsEvent() bool {
	for h := range o.written {
		if h.slot < 0 && h.field != "cache" && o.holdsEvent(h) {
			return true
		}
	}
	return false
}

func (o origins) holdsEvent(h holder) bool {
	if o.seen[h] {
		return false
	}
	o.seen[h] = true
	return slices.ContainsFunc(o.written[h], func(a *Assign) bool { return o.reachesEvent(a.Value) })
}
