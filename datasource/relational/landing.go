package relational

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Rows that are on a Spark cluster go by JDBC to a landing table, before the
// write's transaction, which then takes them from there in place of a Load.

// LandingPrefix starts the name of a landing table.
const LandingPrefix = "_etl_spark_"

// sealed ends its name once the cluster has finished.
const sealed = "_full"

var landingPattern = lazy.Regexp("^(" + LandingPrefix + "[a-z2-7]{12})(" + sealed + ")?$")

// Lander is a Conn to a database that a cluster can write to.
type Lander interface {
	// JDBC returns the way there, or why there is none.
	JDBC(ctx context.Context) (database offload.Database, obstacle string, err error)
	// TryHold takes a lock that lasts until Close, unless another session has it.
	TryHold(ctx context.Context, key LockKey) (bool, error)
	// Carry says how a column's values land, if a cast of the server's keeps them as Load does.
	Carry(column rows.Column) (Carrier, bool)
	// LoadFrom is Load, or Overwrite, for the rows of a query with the columns of into.
	LoadFrom(ctx context.Context, into *Table, query string, overwrites bool) error
	// CreateLanding starts the statement that creates a table which need not survive a crash.
	CreateLanding() string
}

// Carrier is a column of a landing table.
type Carrier struct {
	// Type declares it. Dates and timestamps land as text, an instant as the time in UTC.
	Type string
	// Value writes the value to store, and Doubts are Spark's conditions for those that
	// the column may change or refuse. In each, %[1]s is the value that lands.
	Value  string
	Doubts []string
}

// landing is a table that holds a write's rows.
type landing struct {
	// from is a FROM item with each row once, numbered in n.
	from  string
	count int64
	// columns are those that the rows were made for, and values the SQL for each.
	columns []placed
	values  []string
}

// land returns the stream to write in place of in, which stays unread if the rows have landed.
func (s *Sink) land(ctx context.Context, in rows.Stream) (_ rows.Stream, cleanUp func(), err error) {
	var undo []func(context.Context)
	undoAll := func() {
		ctx, cancel := offload.Lasting(ctx)
		defer cancel()
		for _, step := range slices.Backward(undo) {
			step(ctx)
		}
	}
	cluster := sql.HolderOf(in)
	lander, can := s.conn.(Lander)
	if cluster == nil || !can {
		return in, undoAll, nil
	}
	l, database, err := s.planLanding(ctx, cluster, lander, in.Schema())
	if l == nil {
		return in, undoAll, err
	}
	defer func() {
		if err != nil {
			undoAll()
		}
	}()
	pinned, err := offload.Pin(ctx, cluster, in)
	if err != nil {
		return nil, nil, err
	}
	undo = append(undo, pinned.Close)
	if in, err = pinned.Select(ctx, "*"); err != nil {
		return nil, nil, err
	}
	undo = append(undo, func(context.Context) { _ = in.Close() }) // A failed read has been reported by then.
	if doubtful, err := pinned.Has(ctx, s.doubts(lander, l, pinned)); err != nil || doubtful || pinned.Count == 0 {
		if doubtful {
			offload.Decline(s.env, "a value may not fit its column")
		}
		return in, undoAll, err
	}
	name := Name{Table: scratchName(LandingPrefix)}
	if name.Schema, _, err = s.conn.Locate(ctx, s.name); err != nil {
		return nil, nil, err
	}
	s.sweepLandings(ctx, lander, name.Schema)
	if _, err := lander.TryHold(ctx, LockOn("landing", name.Table)); err != nil {
		return nil, nil, err
	}
	undo = append(undo, func(ctx context.Context) {
		s.dropLanding(ctx, name, Name{Schema: name.Schema, Table: name.Table + sealed})
	})
	s.landed, err = s.fill(ctx, lander, l, pinned, database, name)
	return in, undoAll, err
}

// planLanding returns the layout that the write will have, or nil if its rows cannot land.
func (s *Sink) planLanding(ctx context.Context, cluster sql.Cluster, lander Lander, result rows.Schema) (*layout, offload.Database, error) {
	if on, err := offload.UsesJDBC(s.env); !on {
		return nil, nil, err
	}
	// The write itself reports what is wrong with the columns.
	trial, quiet := *s, *s.env
	trial.env, quiet.Log = &quiet, slog.New(slog.DiscardHandler)
	trial.created = s.table == nil
	l, err := trial.match(result)
	if err == nil && s.mode == datasource.SCD2 && s.table == nil {
		var own rows.Schema
		own, err = trial.historyColumns(result)
		trial.table = &Table{Columns: append(l.stored(), own...)}
	}
	if err == nil && s.mode == datasource.SCD2 {
		l.history, err = trial.findHistory(l, result)
	}
	if err != nil || result.DistinctIgnoringCase() != nil {
		return nil, nil, nil //nolint:nilerr // See above.
	}
	for i, c := range l.columns {
		from := result[c.source]
		_, converts := offload.Convert("", from, c.column.Type)
		_, carried := lander.Carry(c.column)
		if !carried || !converts && !landsAsItIs(from.Type.Kind, c.column.Type.Kind) || from.Type.Kind == rows.Timestamp || i == l.window && from.Type.Kind == rows.Text {
			offload.Decline(s.env, "JDBC might change the values of column %q, which is %s and goes into %s", from.Name, from.Type, c.column.Native.Type)
			return nil, nil, nil
		}
		if offload.LacksZone(s.env, cluster, from, c.column.Type.Kind) || i == l.window && offload.LacksZone(s.env, cluster, from, rows.TimestampTZ) {
			return nil, nil, nil
		}
	}
	database, obstacle, err := lander.JDBC(ctx)
	if obstacle != "" {
		offload.Decline(s.env, "%s", obstacle)
	}
	if obstacle != "" || err != nil {
		return nil, nil, err
	}
	return l, database, nil
}

// landsAsItIs reports whether the server makes a kind that Spark lacks from one that it has.
func landsAsItIs(from, to rows.Kind) bool {
	if to == rows.Numeric {
		return from.IsInteger() || from == rows.Decimal
	}
	return from == rows.Text && (to == rows.UUID || to == rows.JSON)
}

// outgoing writes, in Spark's SQL, the value that lands for a column.
func outgoing(pinned *offload.Pinned, c placed) offload.Conversion {
	value, known := offload.Convert(pinned.Column(c.source), pinned.Schema[c.source], c.column.Type)
	if !known {
		return offload.Conversion{Value: pinned.Column(c.source)}
	}
	switch kind := c.column.Type.Kind; kind {
	case rows.Date, rows.Timestamp, rows.TimestampTZ:
		value.Doubts = append(value.Doubts, offload.OutsideCalendar(value.Value))
		switch kind {
		case rows.Date:
			value.Value = offload.DateText(value.Value)
		case rows.TimestampTZ:
			value.Value = "string(timestampadd(microsecond, unix_micros(" + value.Value + "), timestamp_ntz '1970-01-01'))"
		default:
			value.Value = "string(" + value.Value + ")"
		}
	case rows.Float32: // A driver would send its shortest text, which the server reads as a double first.
		value.Value = "double(" + value.Value + ")"
	}
	return value
}

// doubts are the conditions for the rows that a write through this process may refuse, naming the place.
func (s *Sink) doubts(lander Lander, l *layout, pinned *offload.Pinned) (doubts []string) {
	for i, c := range l.columns {
		value, column := outgoing(pinned, c), pinned.Column(c.source)
		carrier, _ := lander.Carry(c.column)
		doubts = append(doubts, value.Doubts...)
		for _, doubt := range carrier.Doubts {
			doubts = append(doubts, fmt.Sprintf(doubt, value.Value))
		}
		if pinned.Schema[c.source].Type.Kind == rows.Text {
			doubts = append(doubts, "not is_valid_utf8("+column+")")
		}
		if slices.Contains(l.key, i) || i == l.window || s.mode == datasource.SCD2 && pinned.Schema.Index(s.keys.SortColumn) == c.source {
			doubts = append(doubts, column+" is null")
		}
		if i == l.window {
			doubts = append(doubts, fmt.Sprintf("unix_micros(timestamp(%s)) not between %d and %d", column, s.env.Window.Start.UnixMicro(), s.env.Window.End.UnixMicro()-1))
		}
	}
	return doubts
}

// landingWriters keeps a large cluster from using up the server's connections.
const landingWriters = "16"

func (s *Sink) fill(ctx context.Context, lander Lander, l *layout, pinned *offload.Pinned, database offload.Database, name Name) (*landing, error) {
	landed := &landing{count: pinned.Count, columns: l.columns}
	items, declarations := []string{"monotonically_increasing_id() as n"}, []string{"n bigint"}
	for i, c := range l.columns {
		alias := "c" + strconv.Itoa(i)
		carrier, _ := lander.Carry(c.column)
		items, declarations = append(items, outgoing(pinned, c).Value+" as "+alias), append(declarations, alias+" "+carrier.Type)
		landed.values = append(landed.values, fmt.Sprintf(carrier.Value, alias)+" as "+s.dialect.SQL.QuoteName(c.column.Name))
	}
	table := name.Quote(s.dialect.SQL)
	if err := s.exec(ctx, fmt.Sprintf("%s %s (%s)", lander.CreateLanding(), table, strings.Join(declarations, ", "))); s.dialect.Denied(err) {
		offload.Decline(s.env, "the database's user may not create a staging table")
		return nil, nil //nolint:nilnil // Nothing has landed.
	} else if err != nil {
		return nil, err
	}
	numbered, err := pinned.Select(ctx, items...)
	if err != nil {
		return nil, err
	}
	defer numbered.Close()
	if _, err := pinned.Cluster.Write(ctx, numbered, database.Location(table, "numPartitions", landingWriters, "batchsize", "8192")); err != nil {
		return nil, offload.JDBCError(ctx, err)
	}
	// A task that Spark has given up may still be writing. The rename waits for it, and shuts out any other.
	name.Table += sealed
	renamed := name
	if !s.dialect.CommitsDDL {
		renamed.Schema = ""
	}
	if err := s.exec(ctx, "alter table "+table+" rename to "+renamed.Quote(s.dialect.SQL)); err != nil {
		return nil, err
	}
	landed.from = name.Quote(s.dialect.SQL)
	counts, err := s.conn.Lookup(ctx, "select count(distinct n), count(*) from "+landed.from)
	switch want := strconv.FormatInt(pinned.Count, 10); {
	case err != nil:
		return nil, err
	case counts[0][0] != want:
		return nil, fmt.Errorf("the cluster has sent %s rows, of which %s are in the staging table", want, counts[0][0])
	case counts[0][1] != want: // A task that had committed was run again.
		landed.from = "(select distinct * from " + landed.from + ") as once"
	}
	return landed, nil
}

// landedAs returns the query for the columns of l, unless the table has changed since the rows have landed.
func (s *Sink) landedAs(l *layout) (query string, ok bool) {
	if s.landed == nil {
		return "", false
	}
	same := slices.EqualFunc(s.landed.columns, l.columns, func(planned, c placed) bool {
		// A column that this write declares holds any value.
		ours := planned.role != existing && (s.created || c.role != existing)
		return planned.source == c.source && planned.column.Name == c.column.Name && (ours || planned.column.Native == c.column.Native)
	})
	if !same {
		offload.Decline(s.env, "the table's columns are not those that the rows were staged for")
		s.landed = nil
		return "", false
	}
	return "select " + strings.Join(s.landed.values, ", ") + " from " + s.landed.from + " order by n", true
}

// load is Conn.Load for the columns of l.
func (s *Sink) load(ctx context.Context, l *layout, into *Table, in rows.Stream) (int64, error) {
	query, ok := s.landedAs(l)
	if !ok {
		return s.conn.Load(ctx, into, in, s.env.Meter)
	}
	return s.loadLanded(ctx, into, query, false)
}

func (s *Sink) loadLanded(ctx context.Context, into *Table, query string, overwrites bool) (int64, error) {
	if err := s.conn.(Lander).LoadFrom(ctx, into, query, overwrites); err != nil {
		return 0, err
	}
	offload.Accept(s.env, "stages them by JDBC")
	s.env.Meter.Add(s.landed.count)
	return s.landed.count, nil
}

// sweepLandings drops the landing tables of dead processes.
func (s *Sink) sweepLandings(ctx context.Context, lander Lander, schema string) {
	// They are in no write's way, so an error only leaves them for later.
	found, _ := s.conn.Lookup(ctx, fmt.Sprintf("select table_name from information_schema.tables where table_schema = %s and table_name like '%s%%'", s.quote(schema), LandingPrefix))
	for _, row := range found {
		if parts := landingPattern().FindStringSubmatch(row[0]); parts != nil {
			if free, _ := lander.TryHold(ctx, LockOn("landing", parts[1])); free {
				s.env.Log.Info("dropping a staging table that a killed run has left", "table", row[0])
				s.dropLanding(ctx, Name{Schema: schema, Table: row[0]})
			}
		}
	}
}

func (s *Sink) dropLanding(ctx context.Context, names ...Name) {
	for _, name := range names {
		_, exists, err := s.conn.Locate(ctx, name)
		if exists {
			err = s.exec(ctx, "drop table "+name.Quote(s.dialect.SQL))
		}
		if err != nil {
			s.env.Log.Warn("could not drop a staging table; a later write tries again", "table", name.String(), "error", err)
			return
		}
	}
}
