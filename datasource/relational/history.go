package relational

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// The staged columns for when a row's version starts, and when it would as its key's first.
const (
	startColumn = "_etl_start"
	firstColumn = "_etl_first"
)

// history is the shape of a table that keeps versions. Its methods write SQL
// in which t is a stored version.
type history struct {
	*Sink
	*layout
	from, to rows.Column
	// current, active and placeholder have no name if the table has no such flag.
	current, active, placeholder rows.Column
	tracked                      rows.Schema
	// endless is the end of a current version, as SQL.
	endless string
}

func isMoment(t rows.Type) bool {
	return slices.Contains([]rows.Kind{rows.Date, rows.Timestamp, rows.TimestampNS, rows.TimestampTZ}, t.Kind)
}

// isOwn reports whether scd2 fills in the column of this name itself.
func (s *Sink) isOwn(name string) bool {
	hasFlag := s.table == nil || s.table.Columns.Index(s.keys.Current) >= 0
	return hasName([]string{s.keys.ValidFrom, s.keys.ValidTo}, name) || hasFlag && strings.EqualFold(name, s.keys.Current)
}

// businessKey is the table's primary key without the start, if it has that in it.
func (s *Sink) businessKey() ([]string, error) {
	if s.table == nil || len(s.table.PrimaryKey) < 2 || !hasName(s.table.PrimaryKey, s.keys.ValidFrom) {
		return nil, errors.New("writeMode=scd2 needs primaryKeys, the columns that all versions of a row share")
	}
	return slices.DeleteFunc(slices.Clone(s.table.PrimaryKey), s.isOwn), nil
}

// historyColumns declares what a new table has besides the result's columns.
func (s *Sink) historyColumns(result rows.Schema) (columns rows.Schema, err error) {
	moment := rows.Of(rows.TimestampTZ)
	if at := result.Index(s.keys.SortColumn); at >= 0 && isMoment(result[at].Type) {
		moment.Kind = result[at].Type.Kind
	} else if s.keys.OpenEnd != "" && s.dialect.SQL == sql.MySQL {
		moment.Kind = rows.Timestamp // Its type with a zone ends in 2038.
	}
	columns = rows.Schema{{Name: s.keys.ValidFrom, Type: moment}, {Name: s.keys.ValidTo, Type: moment}}
	if s.keys.Current != "" {
		columns = append(columns, rows.Column{Name: s.keys.Current, Type: rows.Of(rows.Bool)})
	}
	for i := range columns {
		if columns[i], err = s.declare(columns[i], false); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// findHistory reads the table's shape, and adds to l the columns that time the versions.
func (s *Sink) findHistory(l *layout, result rows.Schema) (*history, error) {
	h := &history{Sink: s, layout: l, endless: "null"}
	if err := h.findColumns(); err != nil {
		return nil, err
	}
	if key := s.table.PrimaryKey; len(key) > 0 && !slices.ContainsFunc(key, func(name string) bool { return !hasName(l.keyNames(), name) }) {
		return nil, fmt.Errorf("its primary key (%s) admits one version of each row; add %s to it", strings.Join(key, ", "), h.from.Name)
	}
	if end, _ := s.keys.openEnd(s.env.Zone); !end.IsZero() { // Check has parsed it.
		h.endless = h.literal(end)
	}
	var err error
	if s.keys.SortColumn != "" {
		if l.sort, err = h.stageMoment(startColumn, s.keys.SortColumn, result); err != nil {
			return nil, fmt.Errorf("sortColumn %w", err)
		}
	}
	if s.rules.FirstStart != "" {
		if _, err = h.stageMoment(firstColumn, s.rules.FirstStart, result); err != nil {
			return nil, fmt.Errorf("the create time %w", err)
		}
	}
	h.tracked, err = s.trackedColumns(l)
	return h, err
}

func (h *history) findColumns() error {
	columns := h.table.Columns
	for _, wanted := range []struct {
		into     *rows.Column
		name     string
		optional bool
		advice   string
	}{
		{&h.from, h.keys.ValidFrom, false, ", or name another in validFromColumn"},
		{&h.to, h.keys.ValidTo, false, ", or name another in validToColumn"},
		{&h.current, h.keys.Current, h.keys.Current == defaultCurrent, ", or name another in currentColumn"},
		{&h.active, h.rules.Active, false, ""},
		{&h.placeholder, h.rules.Placeholder, true, ""},
	} {
		if at := columns.Index(wanted.name); at >= 0 {
			*wanted.into = columns[at]
		} else if wanted.name != "" && !wanted.optional {
			return fmt.Errorf("it has no column %q to keep versions by (it has %s); add it%s", wanted.name, strings.Join(columns.Names(), ", "), wanted.advice)
		}
	}
	if !isMoment(h.from.Type) || !h.from.Type.Equal(h.to.Type) || h.from.Type.Tick != h.to.Type.Tick {
		return fmt.Errorf("%s is %s and %s is %s; both have to be of one date or timestamp type", h.from.Name, h.from.Native.Type, h.to.Name, h.to.Native.Type)
	}
	return nil
}

// stageMoment has a column of the result staged under the name as, with the type of a version's start.
func (h *history) stageMoment(as, name string, result rows.Schema) (position int, err error) {
	at := result.Index(name)
	switch {
	case at < 0:
		return 0, fmt.Errorf("%q is not among the result's columns%s", name, suggest.Hint(name, result.Names()))
	case !isMoment(result[at].Type) && result[at].Type.Kind != rows.Text:
		return 0, fmt.Errorf("%q says when a version starts, so it has to be a date or timestamp, not %s", name, result[at].Type)
	}
	column := h.from
	column.Name = as
	h.columns = append(h.columns, placed{source: at, column: column, role: sortOnly})
	return len(h.columns) - 1, nil
}

// trackedColumns are those in which a difference is a change.
func (s *Sink) trackedColumns(l *layout) (tracked rows.Schema, err error) {
	stored := l.stored()
	for _, name := range slices.Concat(s.keys.TrackColumns, s.keys.IgnoreColumns) {
		if stored.Index(name) < 0 {
			return nil, fmt.Errorf("%q, in trackColumns or ignoreColumns, is not among the columns to write%s", name, suggest.Hint(name, stored.Names()))
		}
	}
	for i, column := range stored {
		in := func(names ...string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return stored.Index(name) == i })
		}
		if in(s.keys.TrackColumns...) || len(s.keys.TrackColumns) == 0 && !in(s.keys.IgnoreColumns...) && !in(s.keys.SortColumn) && !in(l.keyNames()...) {
			tracked = append(tracked, column)
		}
	}
	return tracked, nil
}

// timed reports whether each row says when its version starts.
func (h *history) timed() bool { return h.sort >= 0 }

// snapshotTime is when the result as a whole holds. Rows that time themselves
// may lie anywhere in the window, so then it is the window's end.
func (h *history) snapshotTime() time.Time {
	at := cmp.Or(h.rules.SnapshotAt, h.env.Window.Start)
	switch tick := time.Duration(max(h.from.Type.Tick, 1)) * time.Microsecond; {
	case at.IsZero() || h.active.Name != "":
		// Waiting for the column's next tick keeps two runs from sharing a moment.
		at = time.Now().Truncate(tick).Add(tick)
		time.Sleep(time.Until(at))
	case h.timed() && h.rules.SnapshotAt.IsZero():
		at = h.env.Window.End
	}
	return at
}

// literal writes at as a value of the history columns.
func (h *history) literal(at time.Time) string {
	if at = at.In(h.env.Zone); h.dialect.Literal != nil {
		return h.dialect.Literal(h.from.Type.Kind, at)
	}
	return fmt.Sprintf("cast('%s' as %s)", boundText(h.from.Type.Kind, at), h.from.Native.Type)
}

// moment writes what compares a start or an end by its time.
func (h *history) moment(value string) string { return h.comparable(h.from, value) }

func (h *history) start() string { return h.moment("t." + h.quoted(h.from)) }
func (h *history) end() string   { return h.moment("t." + h.quoted(h.to)) }

// isOpen is the condition that t has not ended. It may be NULL in place of false.
func (h *history) isOpen() string {
	open := "t." + h.quoted(h.to) + " is null"
	if h.endless != "null" {
		open += " or " + h.end() + " >= " + h.moment(h.endless)
	}
	if h.current.Name != "" {
		open += " or " + h.isSet(h.current)
	}
	return "(" + open + ")"
}

// isLive is the condition that t is open, and does not stand for its key's absence.
func (h *history) isLive() string {
	if h.active.Name == "" {
		return h.isOpen()
	}
	return h.isOpen() + " and " + h.isSet(h.active)
}

// ending writes the end of a version and its flag. End may be NULL, or empty for none.
func (h *history) ending(end string) []assignment {
	to, current := h.endless, h.flag(h.current, true)
	if end != "" {
		to = fmt.Sprintf("coalesce(%s, %s)", end, to)
		current = fmt.Sprintf("case when %s is null then %s else %s end", end, current, h.flag(h.current, false))
	}
	return named(assignment{h.to.Name, to}, assignment{h.current.Name, current})
}

// marks writes the flags of a version that is real, or else stands for its key's absence.
func (h *history) marks(active bool) []assignment {
	return named(assignment{h.active.Name, h.flag(h.active, active)}, assignment{h.placeholder.Name, h.flag(h.placeholder, false)})
}

// named leaves out the columns that the table lacks.
func named(all ...assignment) []assignment {
	return slices.DeleteFunc(all, func(a assignment) bool { return a.column == "" })
}
