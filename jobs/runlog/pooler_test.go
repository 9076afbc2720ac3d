package runlog

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func pooledLocation(t *testing.T) Location {
	return Location{URL: secret.New(testserver.PooledPostgres(t))}
}

func TestLockBehindPooler(t *testing.T) {
	ctx, at := t.Context(), pooledLocation(t)
	kill, log := startHolder(t, at), mustOpen(t, at)
	for range 5 {
		_, release, err := log.Lock(ctx, "daily")
		if !errors.Is(err, ErrLocked) {
			if err == nil {
				release()
			}
			t.Fatalf("a second runner got %v", err)
		}
		equal(t, "while it lives", statuses(log.History(ctx, Filter{})), alive)
	}
	kill()
	held, release, err := log.Lock(ctx, "daily")
	must(t, err)
	equal(t, "after its death", statuses(log.Runs(ctx, "daily", 0)), dead)
	time.Sleep(heartbeat + heartbeat/4)
	must(t, context.Cause(held))
	release()
	free, err := log.store.abandoned(ctx, "daily")
	must(t, err)
	equal(t, "released", free, true)
}

func TestLockBehindPoolerHoldsNoSnapshot(t *testing.T) {
	ctx, at := t.Context(), pooledLocation(t)
	_, release, err := mustOpen(t, at).Lock(ctx, "daily")
	must(t, err)
	defer release()
	other, err := pgconn.Connect(ctx, at.URL.Reveal())
	must(t, err)
	defer other.Close(ctx)
	for _, wait := range []time.Duration{0, heartbeat + heartbeat/4} {
		time.Sleep(wait)
		results, err := other.Exec(ctx, `select count(backend_xmin) || ' of ' || count(*) from pg_stat_activity
			where datname = current_database() and state = 'idle in transaction'`).ReadAll()
		must(t, err)
		equal(t, "transactions with a snapshot", string(results[0].Rows[0][0]), "0 of 1")
	}
}

func TestSettingsBehindPooler(t *testing.T) {
	ctx, at := t.Context(), pooledLocation(t)
	must(t, invoke(at, 2))
	for range 6 {
		other, err := pgconn.Connect(ctx, at.URL.Reveal())
		must(t, err)
		defer other.Close(ctx)
		results, err := other.Exec(ctx, "begin; show idle_in_transaction_session_timeout").ReadAll()
		must(t, err)
		equal(t, "another client's timeout", string(results[1].Rows[0][0]), "0")
	}
	at.URL = secret.New(at.URL.Reveal() + "?currentSchema=elsewhere")
	if _, err := Open(ctx, at); err == nil || !strings.Contains(err.Error(), "does not pass on the setting search_path") {
		t.Errorf("got %v", err)
	}
}
