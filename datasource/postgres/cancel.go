package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// canceller asks the server to stop a statement whose context has ended. The
// driver's own hangs up on that request if the statement ends first, which
// crashes PgBouncer 1.18 while it is passing the request on.
type canceller struct{ pg *pgconn.PgConn }

func (c canceller) HandleCancel(ctx context.Context) {
	deadline := time.Now().Add(grace)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	// If either fails, the connection is broken or runs into the deadline.
	_ = c.pg.Conn().SetDeadline(deadline)
	_ = c.pg.CancelRequest(ctx)
}

// HandleUnwatchAfterCancel gives the server's signal time to arrive, so that it does not hit the rollback.
func (c canceller) HandleUnwatchAfterCancel() {
	time.Sleep(100 * time.Millisecond)
	_ = c.pg.Conn().SetDeadline(time.Time{})
}
