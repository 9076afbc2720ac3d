package duckdb

import (
	"context"
	"errors"
	"strings"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// session is one connection. It runs one statement at a time, and starting
// another ends a result that is still streaming.
type session struct {
	handle duck.Connection
}

func (db *database) connect() (*session, error) {
	s := &session{}
	if duck.Connect(db.handle, &s.handle) != duck.StateSuccess {
		return nil, errors.New("could not connect to DuckDB")
	}
	return s, nil
}

func (s *session) close() { duck.Disconnect(&s.handle) }

// interruptible runs work, and stops its statements when ctx is cancelled.
func (s *session) interruptible(ctx context.Context, work func() error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	done, stopped := make(chan struct{}), make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		defer close(stopped)
		// A statement that is just starting clears the interrupt, so repeat it.
		for {
			duck.Interrupt(s.handle)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	err := work()
	close(done)
	if !disarm() {
		<-stopped
		if err != nil {
			return context.Cause(ctx)
		}
	}
	return err
}

// exec runs script and returns the rows that its last statement changed.
func (s *session) exec(ctx context.Context, script string) (changed int64, err error) {
	if err := refuseNUL(script); err != nil {
		return 0, err
	}
	err = s.interruptible(ctx, func() error {
		var result duck.Result
		defer duck.DestroyResult(&result)
		if duck.Query(s.handle, script, &result) != duck.StateSuccess {
			return errors.New(duck.ResultError(&result))
		}
		changed = changedRows(&result)
		return nil
	})
	return changed, err
}

// execFed is exec for a statement that reads a feed. That is often one long
// task, and while another thread has it, DuckDB's own wait would spin on a core.
func (s *session) execFed(ctx context.Context, statement string) (changed int64, err error) {
	prepared, err := s.prepare(ctx, statement)
	if err != nil {
		return 0, err
	}
	defer duck.DestroyPrepare(&prepared)
	err = s.interruptible(ctx, func() error {
		var pending duck.PendingResult
		defer duck.DestroyPending(&pending)
		if duck.PendingPrepared(prepared, &pending) != duck.StateSuccess {
			return errors.New(duck.PendingError(pending))
		}
		for state := duck.PendingStateResultNotReady; state != duck.PendingStateResultReady; {
			switch state = duck.PendingExecuteTask(pending); state {
			case duck.PendingStateError:
				return errors.New(duck.PendingError(pending))
			case duck.PendingStateNoTasksAvailable:
				time.Sleep(200 * time.Microsecond)
			}
		}
		var result duck.Result
		defer duck.DestroyResult(&result)
		if duck.ExecutePending(pending, &result) != duck.StateSuccess {
			return errors.New(duck.ResultError(&result))
		}
		changed = changedRows(&result)
		return nil
	})
	return changed, err
}

// changedRows also covers "create table as", which reports its count as a row.
func changedRows(result *duck.Result) int64 {
	if duck.ResultStatementType(*result) != duck.StatementTypeCreate || duck.ColumnType(result, 0) != duck.TypeBigInt {
		return int64(duck.RowsChanged(result))
	}
	chunk := duck.FetchChunk(*result)
	if chunk.Ptr == nil {
		return 0
	}
	defer duck.DestroyDataChunk(&chunk)
	if duck.DataChunkGetSize(chunk) == 0 {
		return 0
	}
	return *(*int64)(duck.VectorGetData(duck.DataChunkGetVector(chunk, 0)))
}

// prepare binds one statement. Where DuckDB rewrites it into several, as it
// does a PIVOT, it runs the leading ones. The caller destroys the result.
func (s *session) prepare(ctx context.Context, statement string) (prepared duck.PreparedStatement, err error) {
	if err := refuseNUL(statement); err != nil {
		return prepared, err
	}
	err = s.interruptible(ctx, func() error {
		var parts duck.ExtractedStatements
		defer duck.DestroyExtracted(&parts)
		count := duck.ExtractStatements(s.handle, statement, &parts)
		if count == 0 {
			return errors.New(duck.ExtractStatementsError(parts))
		}
		for i := range count {
			duck.DestroyPrepare(&prepared)
			if duck.PrepareExtractedStatement(s.handle, parts, i, &prepared) != duck.StateSuccess {
				return errors.New(duck.PrepareError(prepared))
			}
			if i < count-1 {
				if err := executeAndDiscard(prepared); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		duck.DestroyPrepare(&prepared)
	}
	return prepared, err
}

func executeAndDiscard(prepared duck.PreparedStatement) error {
	var result duck.Result
	defer duck.DestroyResult(&result)
	if duck.ExecutePrepared(prepared, &result) != duck.StateSuccess {
		return errors.New(duck.ResultError(&result))
	}
	return nil
}

// refuseNUL guards the C API, which would run the text before a NUL as if it were all.
func refuseNUL(script string) error {
	if strings.IndexByte(script, 0) >= 0 {
		return errors.New("the SQL holds a NUL character")
	}
	return nil
}
