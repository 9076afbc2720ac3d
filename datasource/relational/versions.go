package relational

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// What a row that has arrived meets in the table. For nothing, _etl_meets is 0.
const (
	meetsCurrent = "_etl_meets = 1"
	// meetsPast has a row of its own for each version that had not ended by the row's time.
	meetsPast = "_etl_meets = 2"
)

// versioning is one write to a history. It only ever adds to the end of a
// key's history: unchanged rows leave no trace, so nothing says for how long a
// version that was put in among the others would hold.
type versioning struct {
	*history
	in *staged
	// at is the snapshot's time, as SQL.
	at string
	// key lists the quoted columns of the key.
	key string
	// past stands for the table where only the versions of keys that have arrived are read.
	past string
}

// write applies the staged rows. The caller holds the table's lock.
func (h *history) write(ctx context.Context, in *staged) (err error) {
	v := &versioning{history: h, in: in, at: h.literal(h.snapshotTime()), key: h.dialect.SQL.QuoteNames(h.keyNames()), past: h.quotedTable()}
	if key := h.table.PrimaryKey; h.dialect.JoinsByIndex && (len(key) == 0 || !hasName(h.keyNames(), key[0])) {
		if v.past, err = v.keep(ctx, fmt.Sprintf("select t.* from %s as t where not %s", v.past, h.lacks(h.layout, in.table, "t"))); err != nil {
			return err
		}
	}
	met, err := v.keep(ctx, v.meet())
	if err != nil {
		return err
	}
	if err := v.judge(ctx, met); err != nil {
		return err
	}
	changes := fmt.Sprintf("(select m.*, 1 as _etl_number from %s as m where not (%s))", met, meetsPast)
	if h.timed() {
		if changes, err = v.keep(ctx, v.chain(met)); err != nil {
			return err
		}
	}
	if h.keys.CloseMissing {
		if err := v.closeMissing(ctx); err != nil {
			return err
		}
	}
	return v.apply(ctx, changes)
}

// keep stores a query's rows in a temporary table.
func (v *versioning) keep(ctx context.Context, query string) (string, error) {
	table := v.dialect.SQL.QuoteName(scratchName("_etl_work_"))
	definition := table
	if indexes := v.indexes(v.layout); indexes != nil {
		definition += " (" + strings.Join(indexes, ", ") + ")"
	}
	if err := v.exec(ctx, "create temporary table "+definition+" as "+query); err != nil {
		return "", err
	}
	v.in.temporary = append(v.in.temporary, table)
	return table, v.prepare(ctx, v.layout, table)
}

// carried lists the columns of s that the steps pass along, but for the start.
func (v *versioning) carried() string {
	return v.qualified("s", slices.DeleteFunc(v.all(), func(c rows.Column) bool { return c.Name == startColumn }))
}

// meet joins the rows to the versions that they bear on. _etl_same says that
// the version already records the row.
func (v *versioning) meet() string {
	source, start := v.in.rows, v.at
	if v.timed() {
		source, start = v.restarted(), "s."+startColumn
	}
	moment := v.moment(start)
	past := fmt.Sprintf("%s is not true or %s > %s", v.isOpen(), v.start(), moment)
	if at := v.stored().Index(v.keys.SortColumn); at >= 0 && v.stored()[at].Type.Kind == v.from.Type.Kind {
		// A first version may start before the row that it was made from.
		past += fmt.Sprintf(" or %s > %s", v.moment(inTable(v.quoted(v.stored()[at]))), moment)
	}
	holds := fmt.Sprintf("(%s > %s) is not true", v.start(), moment)
	if v.restarts() != "" {
		holds = fmt.Sprintf("(%s or %s)", holds, v.isOpen())
	}
	same := holds + " and " + v.unchanged(v.tracked, inTable)
	if v.active.Name != "" {
		same += " and " + v.isSet(v.active)
	}
	if v.rules.KeepsFirstWrite {
		past += fmt.Sprintf(" or %s = %s", v.start(), moment)
		same += fmt.Sprintf(" or %s = %s", v.start(), moment)
	}
	absent := inTable(v.quoted(v.keyColumns()[0])) + " is null"
	query := fmt.Sprintf(`select %s, %s as _etl_start, t.%s as _etl_from,
		case when %s then 0 when %s then 2 else 1 end as _etl_meets, case when %[4]s then 0 when %[6]s then 1 else 0 end as _etl_same
		from %s as s left join %s as t on %s and (%s or %s > %s)`,
		v.carried(), start, v.quoted(v.from), absent, past, same, source, v.past, v.sameKey(v.layout, "t"), v.isOpen(), v.end(), moment)
	if v.timed() {
		return query
	}
	// Most of a snapshot is unchanged, and with one row for each key no other depends on it.
	return fmt.Sprintf("select * from (%s) as m where _etl_same = 0 or %s", query, meetsPast)
}

// restarts selects the keys whose newest row counts even if it is older than
// _etl_bound, and then starts at _etl_restart: those that are back in a
// snapshot, and those that a placeholder holds. It is empty if there can be none.
func (v *versioning) restarts() string {
	switch {
	case v.active.Name != "":
		yields := v.isSet(v.active) + " is not true"
		if v.placeholder.Name != "" {
			yields += " or " + v.isSet(v.placeholder)
		}
		return fmt.Sprintf("select %s, %s as _etl_bound, case when %s then t.%s else %s end as _etl_restart from %s as t where %s and (%s)",
			v.key, v.start(), v.isSet(v.active), v.quoted(v.from), v.at, v.quotedTable(), v.isOpen(), yields)
	case v.keys.CloseMissing && v.timed():
		return fmt.Sprintf("select %s, max(%s) as _etl_bound, %s as _etl_restart from %s as t group by %[1]s having max(case when %[5]s then 1 else 0 end) = 0 and max(%[2]s) <= %[6]s",
			v.key, v.end(), v.at, v.quotedTable(), v.isOpen(), v.moment(v.at))
	}
	return ""
}

// restarted is the rows that have arrived, with the starts that restarts gives.
func (v *versioning) restarted() string {
	if v.restarts() == "" {
		return v.in.rows
	}
	start := v.moment("s." + startColumn)
	return fmt.Sprintf(`(select %s, case when s._etl_age = 1 and r._etl_bound > %s then r._etl_restart else s._etl_start end as _etl_start
		from (select s.*, row_number() over (partition by %s order by %[2]s desc) as _etl_age from %[4]s as s) as s left join (%s) as r on %s)`,
		v.carried(), start, v.key, v.in.rows, v.restarts(), v.sameKey(v.layout, "r"))
}

// judge looks for rows that have no place in the history.
func (v *versioning) judge(ctx context.Context, met string) error {
	const query = "select %s, _etl_start from %s as m where %s group by %[1]s, _etl_start having %[4]s limit 1"
	twice, err := v.firstRow(ctx, fmt.Sprintf(query, v.key, met, meetsCurrent, "count(*) > 1"))
	if err != nil {
		return err
	} else if twice != nil {
		return fmt.Errorf("it has more than one current version of %s; end all but one, or name more columns in primaryKeys", describeKey(v.layout, twice))
	}
	late, err := v.firstRow(ctx, fmt.Sprintf(query, v.key, met, meetsPast, "max(_etl_same) = 0"))
	if err != nil || late == nil {
		return err
	}
	return v.late(late, "the row for %s at %s differs from what the history has for that time")
}

// late deals with a row, of a key and a time, that contradicts the history.
func (v *versioning) late(row []rows.TextCell, format string) error {
	problem := fmt.Sprintf(format, describeKey(v.layout, row), row[len(row)-1].Text) + ", and the history has moved on since"
	if v.keys.OnLateRow == "ignore" {
		v.env.Log.Warn("late rows are left out", "table", v.name.String(), "example", problem)
		return nil
	}
	return fmt.Errorf("%s; leave late rows out, by the query or onLateRow=ignore, or rebuild the history in order", problem)
}

// chain keeps the rows that differ from the one before, and ends each where the next starts.
func (v *versioning) chain(met string) string {
	opening := ""
	if v.rules.FirstStart != "" {
		opening = fmt.Sprintf(", case when %s < %s and not exists (select 1 from %s as t where %s) then 1 else 0 end as _etl_opens",
			v.moment(firstColumn), v.moment(startColumn), v.past, v.sameKey(v.layout, "t"))
	}
	if !v.in.repeatsKey {
		// Sorting every column costs more than all the rest. The case gives NULL the start's type.
		return fmt.Sprintf("select s.*, case when 1 = 0 then _etl_start end as _etl_end, 1 as _etl_number %s from %s as s where not (%s) and _etl_same = 0", opening, met, meetsPast)
	}
	window := fmt.Sprintf("window w as (partition by %s order by %s)", v.key, v.moment(startColumn))
	repeats := v.unchanged(v.tracked, func(name string) string { return "(lag(s." + name + ") over w)" })
	return fmt.Sprintf(`select s.*, lead(_etl_start) over w as _etl_end, row_number() over w as _etl_number %s
		from (select s.*, case when row_number() over w = 1 then _etl_same when %s then 1 else 0 end as _etl_repeats from %s as s where not (%s) %s) as s
		where _etl_repeats = 0 %[5]s`, opening, repeats, met, meetsPast, window)
}

// apply ends the current versions that changes supersede, and adds those.
func (v *versioning) apply(ctx context.Context, changes string) error {
	start, end := "s._etl_start", ""
	if v.timed() {
		end = "s._etl_end"
	}
	if v.rules.FirstStart != "" {
		start = "case when s._etl_number = 1 and s._etl_opens = 1 then s._etl_first else s._etl_start end"
	}
	// A version that lasted no time would be of no use, so a row with the current one's start corrects it.
	corrects := fmt.Sprintf("(%s = %s)", v.moment("s._etl_from"), v.moment("s._etl_start"))
	current := v.sameKey(v.layout, "t") + " and " + v.isOpen()
	rest := slices.Concat(v.ending(end), v.marks(true))

	ended, err := v.conn.Exec(ctx, v.update(changes, fmt.Sprintf("%s and s._etl_number = 1 and %s is not true", current, corrects), v.ending("s._etl_start")))
	if err != nil {
		return err
	}
	corrections, err := v.conn.Lookup(ctx, fmt.Sprintf("select 1 from %s as s where %s limit 1", changes, corrects))
	if len(corrections) > 0 {
		err = v.exec(ctx, v.update(changes, current+" and "+corrects, append(v.copies(v.stored(), v.keyNames()...), rest...)))
	}
	if err != nil {
		return err
	}
	added, err := v.conn.Exec(ctx, v.insert(changes, corrects+" is not true", slices.Concat(v.copies(v.stored()), []assignment{{v.from.Name, start}}, rest)))
	if err == nil {
		v.env.Log.Debug("versions written", "table", v.name.String(), "added", added, "superseded", ended)
	}
	return err
}

// closeMissing ends the versions of the keys that the snapshot lacks.
func (v *versioning) closeMissing(ctx context.Context) error {
	if err := v.guardSnapshot(ctx, v.in, v.isLive()); err != nil {
		return err
	}
	table, at, missing := v.quotedTable(), v.moment(v.at), v.lacks(v.layout, v.in.table, "t")
	if !v.timed() {
		if err := v.retract(ctx, at, missing); err != nil {
			return err
		}
	}
	gone := fmt.Sprintf("%s and (%s >= %s) is not true and %s", v.isLive(), v.start(), at, missing)
	if v.active.Name == "" {
		return v.exec(ctx, v.update("", gone, v.ending(v.at)))
	}
	last, err := v.keep(ctx, fmt.Sprintf("select %s from %s as t where %s", v.qualified("t", v.stored()), table, gone))
	if err != nil {
		return err
	}
	if err := v.exec(ctx, v.update(last, v.sameKey(v.layout, "t")+" and "+v.isOpen(), v.ending(v.at))); err != nil {
		return err
	}
	values := append(v.copies(v.stored()), assignment{v.from.Name, v.at})
	if sort := v.stored().Index(v.keys.SortColumn); sort >= 0 && isMoment(v.stored()[sort].Type) {
		values[sort].value = v.at
	}
	return v.exec(ctx, v.insert(last, "", slices.Concat(values, v.ending(""), v.marks(false))))
}

// retract deals with the missing keys of a snapshot that is not the first for its time.
func (v *versioning) retract(ctx context.Context, at, missing string) error {
	table := v.quotedTable()
	late, err := v.firstRow(ctx, fmt.Sprintf("select %s, %s from %s as t where %s is not true and %s <= %s and %s > %[6]s and %[8]s limit 1",
		v.key, v.at, table, v.isOpen(), v.start(), at, v.end(), missing))
	if late != nil {
		err = v.late(late, "the snapshot lacks %s, which the history has at %s")
	}
	if err != nil {
		return err
	}
	// MariaDB's delete takes no alias.
	columns := v.key + ", " + v.quoted(v.from)
	added := fmt.Sprintf("select %s from %s as t where %s and %s = %s and %s", columns, table, v.isOpen(), v.start(), at, missing)
	if found, err := v.conn.Lookup(ctx, added+" limit 1"); err != nil || len(found) == 0 {
		return err
	}
	return v.exec(ctx, fmt.Sprintf("delete from %s where (%s) in (select * from (%s) as a)", table, columns, added))
}
