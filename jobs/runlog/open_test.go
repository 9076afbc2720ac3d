package runlog

import (
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/etl-run/etl/internal/secret"
)

// unmigrated connects without looking at the tables.
func unmigrated(t *testing.T, at Location) *Log {
	log, err := openServer(at)
	if !at.URL.IsSet() {
		log, err = openFile(at.Dir, true)
	}
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func TestOpenToReadCreatesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		log, err := OpenToRead(t.Context(), at)
		must(t, err)
		equal(t, "runs", ids(log.History(t.Context(), Filter{})), "")
		equal(t, "unconsumed", ids(log.Unconsumed(t.Context(), Series{}, "up")), "")
		equal(t, "a write fails", log.StartRun(t.Context(), &Run{ID: "1"}) != nil, true)
		must(t, log.Close())
		equal(t, "folder is missing", isMissing(at.Dir), true)
		_, err = unmigrated(t, at).columns(t.Context(), versionTable)
		equal(t, "table is missing", isMissingTable(err), true)

		must(t, invoke(at, 2))
		log, err = OpenToRead(t.Context(), at)
		must(t, err)
		defer log.Close()
		runs, err := log.History(t.Context(), Filter{})
		must(t, err)
		equal(t, "runs", len(runs), 2)
	})
}

func TestReadOnlyFolderCanBeRead(t *testing.T) {
	at := newLocation(t, "sqlite")
	must(t, invoke(at, 2))
	makeReadOnly(t, at.Dir)
	log, err := OpenToRead(t.Context(), at)
	must(t, err)
	defer log.Close()
	runs, err := log.History(t.Context(), Filter{})
	must(t, err)
	equal(t, "runs", len(runs), 2)
}

func TestSharpETLLogIsLeftAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		theirs := unmigrated(t, at)
		theirs.db.MustExec("create table job_log (job_id varchar(128) primary key, workflow_name varchar(128))")
		for _, create := range []bool{true, false} {
			if _, err := open(t.Context(), at, create); err == nil || !strings.Contains(err.Error(), "job_log belongs to SharpETL") {
				t.Errorf("got %v", err)
			}
		}
		for _, table := range []string{versionTable, "step_log", "window_ledger"} {
			_, err := theirs.columns(t.Context(), table)
			equal(t, table+" is missing", isMissingTable(err), true)
		}
	})
}

func TestInterruptedMigrationIsFinished(t *testing.T) {
	t.Parallel()
	at := newLocation(t, "mysql")
	log := mustOpen(t, at)
	log.db.MustExec("delete from " + versionTable)
	log.db.MustExec("drop table window_ledger")
	must(t, invoke(at, 1))
}

func TestServerURLs(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	for system, jdbc := range map[string]string{"postgres": "jdbc:postgresql", "mysql": "jdbc:mysql", "mariadb": "jdbc:mariadb"} {
		good, err := url.Parse(systems[system](t))
		must(t, err)
		password, _ := good.User.Password()
		login := "?user=" + good.User.Username() + "&password="
		must(t, invoke(Location{URL: secret.New(jdbc + "://" + good.Host + good.Path + login + password)}, 1))
		for _, bad := range []string{
			jdbc + "://" + good.Host + good.Path + login + "CANARY",
			good.Scheme + "://ann:CANARY@" + listener.Addr().String() + "/db",
			good.Scheme + "://ann:CAN/ARY@" + good.Host + "/db",
			"oracle://ann:CANARY@" + good.Host, "CANARY",
		} {
			if _, err := Open(t.Context(), Location{URL: secret.New(bad)}); err == nil || strings.Contains(err.Error(), "CAN") || strings.Contains(err.Error(), "ARY") {
				t.Errorf("%s: got %v", bad, err)
			}
		}
	}
	_, err = os.Stat(fileName)
	equal(t, "no file is made", os.IsNotExist(err), true)
}
