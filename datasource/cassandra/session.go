package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

const defaultPort = 9042

func (c *SinkConfig) cluster(env *datasource.Env) (*gocql.ClusterConfig, error) {
	cluster := gocql.NewCluster(c.Hosts...)
	cluster.Port, cluster.ProtoVersion = cmp.Or(c.Port, defaultPort), 4
	cluster.Metadata.CacheMode, cluster.Events.DisableSchemaEvents = gocql.Disabled, true
	cluster.Logger = gocql.NewLogger(gocql.LogLevelNone)
	err := cluster.Consistency.UnmarshalText([]byte(strings.ToUpper(cmp.Or(c.Consistency, "quorum"))))
	if err != nil || cluster.Consistency == gocql.Serial || cluster.Consistency == gocql.LocalSerial {
		return nil, fmt.Errorf("consistency is %q; use any, one, two, three, quorum, all, local_one, local_quorum or each_quorum", c.Consistency)
	}
	if cluster.Consistency == gocql.LocalOne || cluster.Consistency == gocql.LocalQuorum {
		cluster.HostFilter = &firstDataCenter{}
	}
	if c.User != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: c.User, Password: c.Password.Reveal()}
	}
	if c.CAFile != "" {
		cluster.SslOpts = &gocql.SslOptions{CaPath: env.Resolve(c.CAFile), EnableHostVerification: true}
	}
	return cluster, nil
}

// firstDataCenter keeps a session in the data centre of the first host that it logs in to. To Cassandra,
// local is where a request arrives, and the driver would send requests to every data centre in turn.
type firstDataCenter struct{ name atomic.Pointer[string] }

func (f *firstDataCenter) Accept(host *gocql.HostInfo) bool {
	name := host.DataCenter()
	return name == "" || f.name.CompareAndSwap(nil, &name) || *f.name.Load() == name
}

// dials keeps the errors of connecting, which the driver returns only as text.
type dials struct {
	sync.Mutex
	passing, lasting error
}

func (d *dials) ObserveConnect(attempt gocql.ObservedConnect) {
	d.Lock()
	defer d.Unlock()
	if mayPass(attempt.Err) {
		d.passing = attempt.Err
	} else if attempt.Err != nil {
		d.lasting = attempt.Err
	}
}

// connect gives up when ctx ends, which the driver does not.
func connect(ctx context.Context, cluster gocql.ClusterConfig) (*gocql.Session, error) {
	type result struct {
		session *gocql.Session
		err     error
	}
	seen, done := &dials{}, make(chan result)
	cluster.ConnectObserver = seen
	go func() {
		session, err := cluster.CreateSession()
		select {
		case done <- result{session, err}:
		case <-ctx.Done():
			if err == nil {
				session.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case r := <-done:
		if r.err == nil {
			return r.session, nil
		}
		seen.Lock()
		defer seen.Unlock()
		return nil, classify(fmt.Errorf("connect to %s: %w", strings.Join(cluster.Hosts, ", "), cmp.Or(seen.lasting, seen.passing, r.err)))
	}
}

// classify marks err as Retryable if it may pass.
func classify(err error) error {
	if mayPass(err) {
		return event.Retryable(err)
	}
	return err
}

func mayPass(err error) bool {
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok {
		switch refusal.Code() {
		case gocql.ErrCodeServer, gocql.ErrCodeUnavailable, gocql.ErrCodeOverloaded, gocql.ErrCodeBootstrapping, gocql.ErrCodeTruncate,
			gocql.ErrCodeWriteTimeout, gocql.ErrCodeReadTimeout, gocql.ErrCodeReadFailure, gocql.ErrCodeWriteFailure, gocql.ErrCodeCDCWriteFailure:
			return true
		}
		return false
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Op != "remote error" // a TLS alert
	}
	for _, passing := range []error{
		io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded,
		gocql.ErrTimeoutNoResponse, gocql.ErrConnectionClosed, gocql.ErrNoConnections, gocql.ErrNoConnectionsStarted,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}
