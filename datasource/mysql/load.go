package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Rows are sent in statements of about these sizes. The server then never
// waits for a slow source inside one, and a bad row ends the load soon.
const (
	loadBytes   = 4 << 20
	insertBytes = 1 << 20
)

// loader sends encoded rows to one table.
type loader struct {
	*conn
	table   relational.Name
	columns []column
	// names are those of the stream's columns.
	names []string
}

func (c *conn) Load(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (count int64, err error) {
	all, err := c.columns(ctx, into.Name)
	if err != nil {
		return 0, err
	}
	l := &loader{conn: c, table: into.Name, names: in.Schema().Names()}
	for _, wanted := range into.Columns {
		i := slices.IndexFunc(all, func(c column) bool { return c.Name == wanted.Name })
		if i < 0 || !all[i].Type.Equal(wanted.Type) {
			return 0, fmt.Errorf("column %q was altered while the step ran", wanted.Name)
		}
		l.columns = append(l.columns, all[i])
	}
	// Where an insert misses a value, MySQL's LOAD DATA makes up a 0 without a warning.
	c.noLoadData = c.noLoadData || slices.ContainsFunc(all, func(c column) bool { return c.mayNeedValue && into.Columns.Index(c.Name) < 0 })

	// One chunk is encoded while the server stores the other.
	full, empty := make(chan *chunk), make(chan *chunk, 2)
	empty <- new(chunk)
	empty <- new(chunk)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for encoded := range full {
			if err := l.store(ctx, encoded); err != nil {
				return err
			}
			count += int64(encoded.len())
			meter.Add(int64(encoded.len()))
			empty <- encoded
		}
		return nil
	})
	err = l.encode(in, <-empty, func(encoded *chunk) (*chunk, error) {
		select {
		case full <- encoded:
			return <-empty, nil // It took this one, so it is done with the other.
		case <-groupCtx.Done():
			return nil, context.Cause(groupCtx)
		}
	})
	close(full)
	// The server's error is about an earlier row than ours.
	if stored := group.Wait(); stored != nil {
		return 0, stored
	}
	return count, err
}

// store sends all rows of a chunk, in as many statements as that takes.
func (l *loader) store(ctx context.Context, encoded *chunk) error {
	for from := 0; from < encoded.len(); {
		to := encoded.len()
		if l.noLoadData {
			to, _ = slices.BinarySearch(encoded.starts, encoded.starts[from]+min(insertBytes, l.maxPacket/2))
			to = max(to-1, from+1)
		}
		err := l.send(ctx, encoded, from, to)
		switch {
		case !l.noLoadData && hasCode(err, codeLocalNotAllowed, codeLocalDisabled, codeLocalDisabledMDB):
			l.noLoadData = true
		case err != nil:
			return l.locate(ctx, encoded, from, to, err)
		default:
			from = to
		}
	}
	return nil
}

var errSkipped = errors.New("the server skipped a row without saying why")

// send stores some rows of a chunk, after a savepoint.
func (l *loader) send(ctx context.Context, encoded *chunk, from, to int) error {
	data := encoded.data[encoded.starts[from]:encoded.starts[to]]
	var statement string
	if l.noLoadData {
		statement = l.insert(data)
		if len(statement) >= l.maxPacket-1 {
			return fmt.Errorf("row %d takes %d bytes to send; raise the server's max_allowed_packet from %d, or turn on its local_infile", encoded.first+int64(from), len(statement), l.maxPacket)
		}
	} else {
		name := rand.Text()
		mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(data) })
		defer mysql.DeregisterReaderHandler(name)
		statement = l.loadData(name)
	}
	if err := l.run(ctx, "savepoint etl_rows"); err != nil {
		return err
	}
	stored, err := l.exec(ctx, statement, spoilsLoad)
	if err == nil && stored != int64(to-from) {
		return errSkipped
	}
	return err
}

func (l *loader) insert(data []byte) string {
	var names []string
	for _, column := range l.columns {
		names = append(names, column.Name)
	}
	return "insert into " + l.table.Quote(sql.MySQL) + " (" + sql.MySQL.QuoteNames(names) + ") values " + string(data[:len(data)-1])
}

// loadData returns the statement that reads the syntax of a VALUES list.
func (l *loader) loadData(reader string) string {
	var fields, assignments []string
	for i, column := range l.columns {
		field, variable := sql.MySQL.QuoteName(column.Name), fmt.Sprintf("@v%d", i)
		switch {
		case column.Type.Kind == rows.Binary:
			field, assignments = variable, append(assignments, field+" = unhex(substring("+variable+", 3))")
		case column.declared.Name == "bit":
			field, assignments = variable, append(assignments, field+" = cast("+variable+" as unsigned)")
		}
		fields = append(fields, field)
	}
	statement := fmt.Sprintf(`load data local infile 'Reader::%s' into table %s character set utf8mb4
		fields terminated by ',' optionally enclosed by '\'' escaped by '\\' lines starting by '(' terminated by '),' (%s)`,
		reader, l.table.Quote(sql.MySQL), strings.Join(fields, ", "))
	if assignments != nil {
		statement += " set " + strings.Join(assignments, ", ")
	}
	return statement
}

// locate finds the row that cause is about by halving, because the server
// names none for a duplicate key or a failed constraint.
func (l *loader) locate(ctx context.Context, sent *chunk, from, to int, cause error) error {
	if !aboutRow(cause) {
		return cause
	}
	for err := cause; to-from > 1 || err == nil; {
		if err != nil && l.rollBack(ctx, "rollback to savepoint etl_rows") != nil {
			return cause
		}
		middle := max((from+to)/2, from+1)
		switch err = l.send(ctx, sent, from, middle); {
		case aboutRow(err):
			to, cause = middle, err
		case err != nil || middle == to:
			return cause
		default:
			from = middle
		}
	}
	row := sent.first + int64(from)
	server, ok := errors.AsType[*mysql.MySQLError](cause)
	if !ok {
		return fmt.Errorf("row %d: %w", row, cause)
	}
	server.Message = rowInStatement().ReplaceAllString(server.Message, "")
	if names := l.blamed(ctx, server); len(names) > 0 {
		return &rows.ValueError{Row: row, Column: strings.Join(names, ", "), Err: cause}
	}
	return fmt.Errorf("row %d: %w", row, cause)
}

// aboutRow reports whether err may have its cause in one row. SQL state 42 is bad syntax or a missing right.
func aboutRow(err error) bool {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && !transient(err) && string(server.SQLState[:2]) != "42" && !hasCode(err, codeReadOnly, codeOptionPrevents, codeReadOnlyMode) ||
		errors.Is(err, errSkipped)
}

var (
	rowInStatement = lazy.Regexp(` at row \d+`)
	blamedKey      = lazy.Regexp(`for key '(?:.*\.)?(.*)'$`)
	blamedColumns  = lazy.Regexp(`FOREIGN KEY \(.*?\)|(?i:column|field) .*$|CONSTRAINT .* failed`)
)

// blamed returns the stream's names for the columns that the server's message is about.
func (l *loader) blamed(ctx context.Context, server *mysql.MySQLError) (names []string) {
	mention := blamedColumns().FindString(server.Message)
	if key := blamedKey().FindStringSubmatch(server.Message); server.Number == codeDuplicateKey && key != nil {
		columns, _ := l.keyColumns(ctx, l.table, key[1]) // The message is clear enough without.
		mention = sql.MySQL.QuoteNames(columns)
		server.Message = "duplicate key: " + server.Message
	}
	for i, column := range l.columns {
		if regexp.MustCompile("['`.]" + regexp.QuoteMeta(column.Name) + "['`]([^.]|\\.?$)").MatchString(mention) {
			names = append(names, l.names[i])
		}
	}
	return names
}
