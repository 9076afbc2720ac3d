package cluster

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// proxy relays calls to the test server. Each response first passes gate, whose error ends the call.
func proxy(t *testing.T, gate func(ctx context.Context, method string) error, options ...grpc.ServerOption) (url string, server *grpc.Server) {
	upstream := must(grpc.NewClient("passthrough:///"+strings.TrimPrefix(testserver.Spark(t), "sc://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	server = grpc.NewServer(append(options, grpc.UnknownServiceHandler(func(_ any, client grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(client)
		var message wire.Empty // It keeps the fields that it does not know.
		spark, err := upstream.NewStream(client.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
		if err == nil {
			err = errors.Join(client.RecvMsg(&message), spark.SendMsg(&message))
		}
		for err == nil {
			if err = spark.RecvMsg(&message); rows.Ended(err) {
				return nil
			}
			if err == nil {
				err = gate(client.Context(), strings.TrimPrefix(method, service))
			}
			if err == nil {
				err = client.SendMsg(&message)
			}
		}
		return err
	}))...)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = upstream.Close()
	})
	return "sc://" + listener.Addr().String(), server
}

func TestAddresses(t *testing.T) {
	for url, want := range map[string]string{
		"sc://spark":                             "spark:15002 insecure",
		"sc://[::1]:1/;token=CANARY":             "[::1]:1 insecure",
		"sc://spark:443/;token=CANARY;x-id=7":    "spark:443 tls",
		"sc://spark/;use_ssl=true":               "spark:15002 tls",
		"sc://spark/;use_ssl=false;token=CANARY": "a token or a CA file needs TLS",
		"sc://spark/;CANARY":                     "parameter 1 has to be name=value",
		"sc://me:CANARY@spark":                   "it has to look like sc://",
		"sc://spark/?token=CANARY":               "it has to look like sc://",
		"spark://spark:7077":                     "it has to look like sc://",
	} {
		address, err := ParseAddress(secret.New(url), secret.Value{}, nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = address.hostPort + " " + address.transport.Info().SecurityProtocol
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "CANARY") {
			t.Errorf("%s: %s", url, got)
		}
	}
}

func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	url, _ := proxy(t, func(ctx context.Context, _ string) error {
		if given := metadata.ValueFromIncomingContext(ctx, "authorization"); !slices.Equal(given, []string{"Bearer CANARY;1"}) {
			return status.Errorf(codes.Unauthenticated, "unknown token %s", given)
		}
		return nil
	}, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: donor.TLS.Certificates})))
	for _, c := range []struct {
		parameters, token string
		ca                []byte
		want              string
	}{
		{"/;token=CANARY%3B1", "", ca, "42"},
		{"/;use_ssl=true;token=old", "CANARY;1", ca, "42"},
		{"", "CANARY;2", ca, "refuses the login"},
		{"/;use_ssl=true", "CANARY;1", nil, "check use_ssl and etl.spark.caFile"},
	} {
		e, err := Open(t.Context(), Config{Address: must(ParseAddress(secret.New(url+c.parameters), secret.New(c.token), c.ca)), Zone: time.UTC})
		got := fmt.Sprint(err)
		if err == nil {
			got = show(e.Query(t.Context(), "select 42"))
			_ = e.Close()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "CANARY") || errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: %s", c.parameters, got)
		}
	}
}

func TestCutStreamResumes(t *testing.T) {
	t.Parallel()
	var responses atomic.Int32
	url, _ := proxy(t, func(_ context.Context, method string) error {
		if method == "ExecutePlan" && responses.Add(1) == 4 {
			return status.Error(codes.Unavailable, "cut")
		}
		return nil
	})
	result := must(openAt(t, url).Query(t.Context(), "select int(id) from range(0, 8, 1, 8)"))
	expect(t, show(result, nil), "0;1;2;3;4;5;6;7")
}

func TestOutagesAreRetryable(t *testing.T) {
	t.Parallel()
	unavailable := func(t *testing.T, err error, want string) {
		t.Helper()
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	t.Run("never answers", func(t *testing.T) {
		mute := must(net.Listen("tcp", "127.0.0.1:0"))
		config := Config{Address: must(ParseAddress(secret.New("sc://"+mute.Addr().String()), secret.Value{}, nil)), Timeout: 50 * time.Millisecond}
		defer mute.Close()
		_, err := Open(t.Context(), config)
		unavailable(t, err, "has not answered for 50ms")
	})
	t.Run("falls silent", func(t *testing.T) {
		var silent atomic.Bool
		url, _ := proxy(t, func(ctx context.Context, _ string) error {
			if silent.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		e := openAt(t, url)
		result := must(e.Query(t.Context(), "select 1"))
		silent.Store(true)
		go e.session.watch(50 * time.Millisecond)
		_, err := rows.Drain(result)
		unavailable(t, err, "has not answered for 50ms")
	})
	t.Run("goes away", func(t *testing.T) {
		url, server := proxy(t, func(context.Context, string) error { return nil })
		e := openAt(t, url)
		server.Stop()
		_, err := e.Exec(t.Context(), "select 1")
		unavailable(t, err, strings.TrimPrefix(url, "sc://"))
	})
	t.Run("has restarted", func(t *testing.T) {
		e := open(t)
		var response wire.ConfigResponse
		err := e.session.call(t.Context(), "Config", &wire.ConfigRequest{Session: e.session.id, User: e.session.user, Instance: "of-an-earlier-server"}, &response)
		unavailable(t, err, "has lost this run's work")
	})
}

func TestCancellationStopsTheClustersWork(t *testing.T) {
	t.Parallel()
	e, mark := open(t), fmt.Sprint("etl.test.", time.Now().UnixNano())
	// For each row, the task leaves the row's number where another query can see it.
	progress := func() string {
		return show(e.Query(t.Context(), "select java_method('java.lang.System', 'getProperty', '"+mark+"', '')"))
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := e.Exec(ctx, "select java_method('java.lang.System', 'setProperty', '"+mark+"', string(id)), "+
			"java_method('java.lang.Thread', 'sleep', 1L) from range(0, 600000, 1, 1)")
		ended <- err
	}()
	for len(ended) == 0 && progress() == "" {
		time.Sleep(10 * time.Millisecond)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	deadline := time.Now().Add(2 * time.Minute)
	for before, now := "", progress(); now != before; before, now = now, progress() {
		if time.Now().After(deadline) {
			t.Fatal("the task still runs")
		}
	}
}
