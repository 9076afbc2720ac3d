package runlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"
)

// hold stays in the second step of run "held", with a child process that outlives it.
func hold(at Location) error {
	ctx, run := context.Background(), &Run{ID: "held", Job: "daily"}
	log, err := Open(ctx, at)
	if err != nil {
		return err
	}
	_, release, err := log.Lock(ctx, "daily")
	if err != nil {
		return err
	}
	defer release()
	orphan := exec.Command("cat")
	orphan.Stdin = os.Stdin
	err = errors.Join(log.StartRun(ctx, run), log.FinishStep(ctx, run, &Step{ID: "1", Status: Success}),
		log.StartStep(ctx, run, &Step{ID: "2", Position: 1}), orphan.Start())
	fmt.Println()
	return errors.Join(err, orphan.Wait())
}

func startHolder(t *testing.T, at Location) (kill func()) {
	input, keepOpen, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(input.Close(), keepOpen.Close())) })
	holder := child(t, "hold", at)
	holder.Stdin = input
	ready, err := holder.StdoutPipe()
	must(t, errors.Join(err, holder.Start()))
	_, err = io.ReadFull(ready, make([]byte, 1))
	must(t, err)
	return func() {
		must(t, holder.Process.Kill())
		_ = holder.Wait()
		// A busy server may take a moment to see the connection close.
		log := mustOpen(t, at)
		for range 200 {
			if free, _ := log.store.abandoned(t.Context(), "daily"); free {
				return
			}
			time.Sleep(25 * time.Millisecond)
		}
		t.Fatal("the lock outlived its owner")
	}
}

func statuses(runs []*Run, err error) string {
	if err != nil || len(runs) != 1 {
		return fmt.Sprint(len(runs), " runs, ", err)
	}
	return fmt.Sprint(runs[0].Status, " ", runs[0].Steps[0].Status, " ", runs[0].Steps[1].Status, " ", runs[0].Died())
}

const alive, dead = "RUNNING SUCCESS RUNNING false", "FAILURE SUCCESS FAILURE true"

func TestLockEndsWithItsOwner(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		ctx, kill, log := t.Context(), startHolder(t, at), mustOpen(t, at)
		if _, _, err := log.Lock(ctx, "daily"); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), "run held of daily has held its lock since 20") {
			t.Fatalf("got %v", err)
		}
		_, release, err := log.Lock(ctx, "Daily")
		must(t, err)
		release()
		equal(t, "while it lives", statuses(log.History(ctx, Filter{})), alive)

		kill()
		held, release, err := log.Lock(ctx, "daily")
		must(t, err)
		equal(t, "after its death", statuses(log.Runs(ctx, "daily", 0)), dead)
		_, _, err = log.Lock(ctx, "daily")
		equal(t, "locked within one process", errors.Is(err, ErrLocked), true)
		release()
		release()
		equal(t, "held", held.Err(), context.Canceled)
		_, release, err = mustOpen(t, at).Lock(ctx, "daily")
		must(t, err)
		release()

		// Had it only lost the lock, it could no longer touch the ledger.
		err = log.FinishRun(ctx, &Run{ID: "held", Job: "daily", Status: Success, Finished: true}, Span{Axis: TimeAxis, End: 1})
		equal(t, "fenced off", err != nil && strings.Contains(err.Error(), "lost its lock"), true)
	})
}

func TestHistoryFindsTheDead(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		startHolder(t, at)()
		ctx, reader := t.Context(), mustOpen(t, at)
		reader.db.SetMaxOpenConns(1)
		reader.db.MustExec(map[goose.Dialect]string{
			goose.DialectSQLite3: "pragma query_only = on", goose.DialectPostgres: "set default_transaction_read_only = on",
			goose.DialectMySQL: "set session transaction read only",
		}[reader.dialect])
		for _, filter := range []Filter{{}, {Failed: true, Limit: 1}, {ID: "held", Job: "daily"}} {
			equal(t, "shown", statuses(reader.History(ctx, filter)), dead)
		}
		equal(t, "another environment", ids(reader.History(ctx, Filter{Env: "prod"})), "")
		equal(t, "stored", statuses(reader.Runs(ctx, "", 0)), alive)
		equal(t, "shown by a writer", statuses(mustOpen(t, at).History(ctx, Filter{Failed: true})), dead)
		equal(t, "stored by it", statuses(reader.Runs(ctx, "", 0)), dead)
	})
}

func TestLogsOnOneServerHaveTheirOwnLocks(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"postgres", "postgres", "mysql", "mysql"} {
		_, release, err := mustOpen(t, newLocation(t, system)).Lock(t.Context(), "daily")
		must(t, err)
		t.Cleanup(release)
	}
}

func TestLostLockCancels(t *testing.T) {
	t.Parallel()
	var lost, kept []context.Context
	for system := range systems {
		at := newLocation(t, system)
		log := mustOpen(t, at)
		lock := func(job string) context.Context {
			held, release, err := log.Lock(t.Context(), job)
			must(t, err)
			t.Cleanup(release)
			return held
		}
		lost = append(lost, lock("daily"))
		switch server, _ := log.store.(serverStore); system {
		case "sqlite":
			must(t, os.RemoveAll(filepath.Join(at.Dir, lockFolder)))
		case "postgres":
			log.db.MustExec(`select pg_terminate_backend(pid) from pg_locks where locktype = 'advisory'
				and database = (select oid from pg_database where datname = current_database())`)
		default:
			var session int
			must(t, log.db.Get(&session, "select is_used_lock("+server.key("daily")+")"))
			log.db.MustExec(fmt.Sprint("kill ", session))
		}
		kept = append(kept, lock("other"))
	}
	time.Sleep(heartbeat + heartbeat/4)
	for i, held := range lost {
		select {
		case <-held.Done():
		case <-time.After(20 * time.Second):
		}
		if cause := context.Cause(held); cause == nil || !strings.Contains(cause.Error(), "the lock of job daily was lost") {
			t.Errorf("got %v", cause)
		}
		must(t, context.Cause(kept[i]))
	}
}
