package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/status"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// Holder is what sql.HolderOf asks.
func (r *result) Holder() sql.Cluster {
	if r.started {
		return nil
	}
	return r.engine
}

// secretsIn returns the run's secrets that a location's options hold, as a JDBC query may.
func secretsIn(ctx context.Context, location sql.Location) []string {
	values := strings.Join(slices.Collect(maps.Values(options(location))), "\n")
	return slices.DeleteFunc(slices.Clone(sql.Secrets(ctx)), func(secret string) bool { return !strings.Contains(values, secret) })
}

// Fix implements sql.Cluster.
func (e *Engine) Fix(ctx context.Context, in rows.Stream) (rows.Stream, error) {
	f, err := e.adopt(ctx, in, nil)
	if err == nil && !f.fixed {
		err = e.fix(ctx, &f)
	}
	if err != nil {
		e.discard(f)
		return nil, err
	}
	return e.stream(ctx, f), nil
}

// With implements sql.Cluster.
func (e *Engine) With(ctx context.Context, settings map[string]string, work func() error) error {
	keys := slices.Collect(maps.Keys(settings))
	before, err := e.session.get(ctx, keys...)
	if err != nil {
		return err
	}
	if err = e.session.set(ctx, settings); err == nil {
		err = work()
	}
	ctx, cancel := context.WithTimeout(e.session.alive, e.config.Timeout)
	defer cancel()
	var undoErr error
	for _, key := range keys {
		if before[key] == "" && undoErr == nil {
			undoErr = e.send(ctx, "reset "+sql.Spark.QuoteName(key))
			delete(before, key)
		}
	}
	if undoErr == nil && len(before) > 0 {
		undoErr = e.session.set(ctx, before)
	}
	if undoErr != nil {
		// The work stands, but nothing more may run under its settings.
		e.session.giveUp(undoErr)
	}
	return err
}

// A ticket is the ID of a session, a hyphen, and the ID of an operation.
const idLength = len(uuid.UUID{})*2 + 4

// NewTicket implements sql.Cluster.
func (e *Engine) NewTicket() sql.Ticket { return sql.Ticket(e.session.id + "-" + uuid.NewString()) }

type operationKey struct{}

func operationOf(ctx context.Context) string {
	if id, ok := ctx.Value(operationKey{}).(string); ok {
		return id
	}
	return uuid.NewString()
}

// ExecAs implements sql.Cluster.
func (e *Engine) ExecAs(ctx context.Context, ticket sql.Ticket, statement string) error {
	return e.underSettings(Generated(ctx), statement, func(bool) error {
		return e.send(context.WithValue(ctx, operationKey{}, string(ticket[idLength+1:])), statement)
	})
}

// Outlast implements sql.Cluster.
func (e *Engine) Outlast(ctx context.Context, ticket sql.Ticket) error {
	if len(ticket) != 2*idLength+1 {
		return errors.New("the record of an unfinished write is damaged")
	}
	s := e.session
	request := &wire.ReattachRequest{Session: string(ticket[:idLength]), User: s.user, Operation: string(ticket[idLength+1:])}
	if err := s.await(ctx, request); err != nil || request.Session == s.id {
		return err
	}
	return s.call(ctx, "ReleaseSession", &wire.ReleaseSessionRequest{Session: request.Session, User: s.user}, &wire.Empty{})
}

// await returns once the server says that an operation has ended, has failed, or is unknown.
func (s *session) await(ctx context.Context, request *wire.ReattachRequest) error {
	ctx, cancel := s.outgoing(ctx)
	defer cancel()
	stream, err := s.open(ctx, "ReattachExecute", request)
	for err == nil {
		var response wire.ExecuteResponse
		switch err = stream.RecvMsg(&response); {
		case err == nil && response.GetComplete() != nil:
			return nil
		case err == nil:
			request.LastResponse = response.GetId()
		case rows.Ended(err):
			stream, err = s.open(ctx, "ReattachExecute", request)
		}
	}
	explained := s.explain(ctx, err)
	if _, failed := errors.AsType[*failure](explained); failed || strings.Contains(status.Convert(err).Message(), "INVALID_HANDLE.") {
		return nil
	}
	return explained
}
