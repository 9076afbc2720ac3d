package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
)

// A pooler shows in the process ID that it makes up at login. Its mode does not
// show, so we assume that each transaction may run in another session of the
// server, which other clients use in between.

// alwaysPassed are the settings that a pooler keeps for each client.
var alwaysPassed = []string{"timezone", "datestyle", "client_encoding", "standard_conforming_strings", "application_name"}

// optionSetting finds the settings in libpq's parameter "options".
var optionSetting = lazy.Regexp(`(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)`)

// IsPooled reports whether pg leads to a pooler, and then checks it as CheckPooled does.
func IsPooled(ctx context.Context, pg *pgconn.PgConn, config *pgconn.Config) (bool, error) {
	results, err := pg.Exec(ctx, fmt.Sprint("select where pg_catalog.pg_backend_pid() = ", pg.PID())).ReadAll()
	if err != nil || results[0].CommandTag.RowsAffected() > 0 {
		return false, err
	}
	return true, CheckPooled(ctx, pg, config)
}

// CheckPooled fails if a pooler has accepted a setting of config and kept it from the server.
func CheckPooled(ctx context.Context, pg *pgconn.PgConn, config *pgconn.Config) error {
	settings := map[string]string{}
	for _, option := range optionSetting().FindAllStringSubmatch(config.RuntimeParams["options"], -1) {
		settings[strings.ReplaceAll(option[1], "-", "_")] = strings.NewReplacer(`\\`, `\`, `\`, "").Replace(option[2])
	}
	maps.Copy(settings, config.RuntimeParams)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if name == "options" || slices.Contains(alwaysPassed, name) {
			continue
		}
		// Setting it for this statement gives the server's own spelling of the value.
		results, err := pg.Exec(ctx, fmt.Sprintf("select pg_catalog.current_setting(%s, true), pg_catalog.set_config(%[1]s, %s, true)",
			sql.Postgres.QuoteString(name), sql.Postgres.QuoteString(settings[name]))).ReadAll()
		if err != nil {
			return err
		}
		if values := results[0].Rows[0]; string(values[0]) != string(values[1]) {
			return fmt.Errorf("the connection pooler does not pass on the setting %s; remove it here and give it with ALTER ROLE … SET, or connect directly", name)
		}
	}
	return nil
}

// poolerOutages start the messages of PgBouncer that may pass. A wrong password has the same code.
var poolerOutages = []string{
	"no more connections allowed", "client connections exceeded", "query_wait_timeout", "client_login_timeout", "server login has been failing",
	"pgbouncer cannot connect to server", "server conn crashed", "server shutting down", "pooler is shutting down",
}

func isPoolerOutage(cause *pgconn.PgError) bool {
	return cause.Code == codeProtocol && slices.ContainsFunc(poolerOutages, func(start string) bool { return strings.HasPrefix(cause.Message, start) })
}

// holdSession follows the commit of a script. The pooler cannot lend out a
// session that is in a transaction, and ends it, with whatever the script has
// left there, when we hang up.
const holdSession = "; begin read only"

var errNeedsSession = errors.New("behind a connection pooler, a setting, temporary table or prepared statement is sure to last only until its transaction ends; " +
	"keep it in one transaction with the statements that need it, or connect directly")

// admit precedes a statement that starts with words, and refuses one that needs a session of its own.
func (s *session) admit(ctx context.Context, words []string) error {
	if !s.pooled {
		return nil
	}
	s.stateful = s.stateful || leavesState(words)
	if s.stateful && (s.held || s.pg.TxStatus() == 'I') {
		return errNeedsSession
	}
	if s.held {
		s.held = false
		return s.run(ctx, "rollback")
	}
	return nil
}

func leavesState(words []string) bool {
	if len(words) < 2 {
		return false
	}
	switch words[0] {
	case "set":
		return !slices.Contains([]string{"local", "transaction", "constraints"}, words[1])
	case "create":
		return slices.ContainsFunc(words[1:min(3, len(words))], func(word string) bool { return word == "temp" || word == "temporary" }) &&
			!slices.Contains([]string{"table", "view", "index", "schema", "sequence"}, words[1])
	}
	return words[0] == "prepare" && words[1] != "transaction"
}
