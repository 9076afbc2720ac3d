package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// The SQLSTATE codes that steer us.
const (
	codeProtocol         = "08P01"
	codeReadOnly         = "25006"
	codeInTransaction    = "25001"
	codeEndsTransaction  = "2D000"
	codeDenied           = "42501"
	codeNameTooLong      = "42622"
	codeLockNotAvailable = "55P03"
)

// transientCodes are a broken connection, a serialization failure, a deadlock,
// too many connections, a lock timeout, and a server that stops, crashes or starts.
var transientCodes = []string{
	"08000", "08001", "08003", "08004", "08006", "08007", "40001", "40003", "40P01", "53300", codeLockNotAvailable, "57P01", "57P02", "57P03",
}

func transient(err error) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (slices.Contains(transientCodes, cause.Code) || isPoolerOutage(cause)) || relational.Disconnected(err)
}

// serverError prints all that the server said, where the driver's prints only the message.
type serverError struct {
	cause *pgconn.PgError
	place string
}

func (e *serverError) Error() string {
	text := fmt.Sprintf("%s%s (SQLSTATE %s)", e.cause.Message, e.place, e.cause.Code)
	if e.cause.Detail != "" {
		text += "; detail: " + e.cause.Detail
	}
	if e.cause.Hint != "" {
		text += "; hint: " + e.cause.Hint
	}
	return text
}

func (e *serverError) Unwrap() error { return e.cause }

// placeIn describes the character at a 1-based position. It does not quote the
// line, which may hold the value of a secret variable.
func placeIn(statement string, position int) string {
	characters := []rune(statement)
	if statement == "" || position < 1 || position > len(characters)+1 {
		return ""
	}
	lines := strings.Split(string(characters[:position-1]), "\n")
	return fmt.Sprintf(" at line %d, column %d of the statement", len(lines), len([]rune(lines[len(lines)-1]))+1)
}

func hasCode(err error, code string) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && cause.Code == code
}

// copyPlace reads "COPY t, line 3, column c", whose words the server may translate.
var copyPlace = lazy.Regexp(`(?m)^COPY .*?, \S+ (\d+)(?:, \S+ (.*))?$`)

// locateInCopy adds the row and column to the server's refusal of a loaded row.
func locateInCopy(err error) error {
	refusal, ok := errors.AsType[*serverError](err)
	if !ok {
		return err
	}
	place := copyPlace().FindStringSubmatch(refusal.cause.Where)
	// Data exceptions, violated constraints, overlong names and raised errors are a row's fault.
	code := refusal.cause.Code
	if place == nil || !slices.Contains([]string{"22", "23", "42", "P0"}, code[:2]) {
		return err
	}
	row, _ := strconv.ParseInt(place[1], 10, 64)
	if refusal.cause.ConstraintName == keptExactly {
		err = errors.New("the column's type would round, pad or cut the value; change the value in the query, or widen the column")
	}
	if column := cmp.Or(place[2], refusal.cause.ColumnName); column != "" {
		return &rows.ValueError{Row: row, Column: column, Err: err}
	}
	return fmt.Errorf("row %d: %w", row, err)
}
