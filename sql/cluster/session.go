package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/cluster/wire"
)

const (
	service = "/spark.connect.SparkConnectService/"
	// window is how much of a result may wait in this process, unread.
	window = 4 << 20
	// farewell bounds the calls that tell the server to stop and to clean up.
	farewell = 5 * time.Second
)

// session is one Spark Connect session, on a connection of its own.
type session struct {
	address Address
	conn    *grpc.ClientConn
	user    *wire.User
	id      string
	// instance has the server refuse calls after a restart, which would run without our settings and views.
	instance string
	// alive ends with the session, or with the reason why the server is given up.
	alive  context.Context
	giveUp context.CancelCauseFunc
}

// connect also returns the server's version.
func connect(ctx context.Context, address Address, patience time.Duration) (*session, string, error) {
	conn, err := grpc.NewClient("passthrough:///"+address.hostPort,
		grpc.WithTransportCredentials(address.transport), grpc.WithUserAgent("etl"),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, "", err
	}
	s := &session{address: address, conn: conn, user: &wire.User{Id: address.user}, id: uuid.NewString()}
	s.alive, s.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	greeting, err := s.ping(ctx, patience)
	if err != nil {
		s.giveUp(err)
		return nil, "", errors.Join(err, conn.Close())
	}
	s.instance = greeting.GetInstance()
	go s.watch(patience)
	return s, greeting.GetVersion().GetText(), nil
}

func (s *session) ping(ctx context.Context, patience time.Duration) (*wire.AnalyzeResponse, error) {
	silence := fmt.Errorf("%w: %s has not answered for %s (etl.spark.timeout)", ErrUnavailable, s.address.hostPort, patience)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(patience, func() { cancel(silence) }).Stop()
	var response wire.AnalyzeResponse
	return &response, s.call(ctx, "AnalyzePlan", &wire.AnalyzeRequest{Session: s.id, User: s.user, Instance: s.instance, Version: &wire.Empty{}}, &response)
}

// watch tells a long query from a dead server, and keeps an idle session from expiring.
// The server would hang up on gRPC's own pings if they came this often.
func (s *session) watch(patience time.Duration) {
	for {
		select {
		case <-s.alive.Done():
			return
		case <-time.After(patience / 4):
		}
		// A connection that has broken fails its calls by itself, and may come back.
		if _, err := s.ping(s.alive, patience); errors.Is(err, ErrUnavailable) && status.Code(err) != codes.Unavailable {
			s.giveUp(err)
		}
	}
}

// outgoing returns the context of a call, which has the login and ends with the session.
func (s *session) outgoing(ctx context.Context) (context.Context, context.CancelFunc) {
	headers := metadata.MD{}
	for name, value := range s.address.headers {
		headers.Set(name, value.Reveal())
	}
	ctx, cancel := context.WithCancelCause(metadata.NewOutgoingContext(ctx, headers))
	stop := context.AfterFunc(s.alive, func() { cancel(context.Cause(s.alive)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *session) call(ctx context.Context, method string, request, response any) error {
	ctx, cancel := s.outgoing(ctx)
	defer cancel()
	return s.explain(ctx, s.conn.Invoke(ctx, service+method, request, response))
}

// release makes a call that has to happen even after cancellation. If it fails, the server cleans up in time.
func (s *session) release(method string, request any) {
	ctx, cancel := context.WithTimeout(s.alive, farewell)
	defer cancel()
	_ = s.call(ctx, method, request, &wire.Empty{})
}

func (s *session) configure(ctx context.Context, operation *wire.ConfigRequest_Operation) ([]*wire.Pair, error) {
	var response wire.ConfigResponse
	err := s.call(ctx, "Config", &wire.ConfigRequest{Session: s.id, User: s.user, Instance: s.instance, Operation: operation}, &response)
	return response.GetPairs(), err
}

func (s *session) set(ctx context.Context, settings map[string]string) error {
	var pairs []*wire.Pair
	for key, value := range settings {
		pairs = append(pairs, &wire.Pair{Key: key, Value: &value})
	}
	_, err := s.configure(ctx, &wire.ConfigRequest_Operation{Set: &wire.ConfigRequest_Pairs{Pairs: pairs}})
	return err
}

func (s *session) get(ctx context.Context, keys ...string) (map[string]string, error) {
	pairs, err := s.configure(ctx, &wire.ConfigRequest_Operation{GetOption: &wire.ConfigRequest_Keys{Keys: keys}})
	settings := map[string]string{}
	for _, pair := range pairs {
		settings[pair.GetKey()] = pair.GetValue()
	}
	return settings, err
}

func (s *session) analyze(ctx context.Context, plan *wire.Relation) (*wire.Type, error) {
	var response wire.AnalyzeResponse
	err := s.call(ctx, "AnalyzePlan", &wire.AnalyzeRequest{
		Session: s.id, User: s.user, Instance: s.instance, Schema: &wire.AnalyzeRequest_Schema{Plan: &wire.Plan{Root: plan}},
	}, &response)
	return response.GetSchema().GetType(), err
}

// plans returns the stages of Spark's planning, as EXPLAIN EXTENDED prints them.
func (s *session) plans(ctx context.Context, plan *wire.Relation) (string, error) {
	var response wire.AnalyzeResponse
	err := s.call(ctx, "AnalyzePlan", &wire.AnalyzeRequest{
		Session: s.id, User: s.user, Instance: s.instance,
		Explain: &wire.AnalyzeRequest_Explain{Plan: &wire.Plan{Root: plan}, Mode: wire.AnalyzeRequest_Explain_EXTENDED},
	}, &response)
	return response.GetExplain().GetText(), err
}

// execute runs plan and hands each response to take, once. Whenever it returns early, the cluster stops its work.
func (s *session) execute(ctx context.Context, plan *wire.Plan, take func(*wire.ExecuteResponse) error) error {
	ctx, cancel := s.outgoing(ctx)
	defer cancel()
	operation := operationOf(ctx)
	// Releasing an operation that still runs interrupts it.
	defer s.release("ReleaseExecute", &wire.ReleaseExecuteRequest{Session: s.id, User: s.user, Operation: operation, All: &wire.Empty{}})

	// Only to a client that can reattach does the server send at the reader's pace.
	stream, err := s.open(ctx, "ExecutePlan", &wire.ExecuteRequest{
		Session: s.id, User: s.user, Instance: s.instance, Operation: operation, Plan: plan,
		Options: []*wire.ExecuteRequest_Option{{Reattach: &wire.ExecuteRequest_Reattach{Allowed: true}}},
	})
	var last, resumedAt string
	for err == nil {
		var response wire.ExecuteResponse
		switch err = stream.RecvMsg(&response); {
		case err == nil && response.GetComplete() != nil:
			return nil
		case err == nil:
			last = response.GetId()
			if err := take(&response); err != nil {
				return err
			}
		// The server ends a stream every two minutes, and a proxy may cut one.
		case rows.Ended(err), status.Code(err) == codes.Unavailable && last != resumedAt:
			resumedAt = last
			stream, err = s.open(ctx, "ReattachExecute", s.reattach(operation, last))
		}
	}
	return s.explain(ctx, err)
}

func (s *session) reattach(operation, last string) *wire.ReattachRequest {
	return &wire.ReattachRequest{Session: s.id, User: s.user, Instance: s.instance, Operation: operation, LastResponse: last}
}

func (s *session) open(ctx context.Context, method string, request any) (grpc.ClientStream, error) {
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(request); err != nil && !rows.Ended(err) { // Receiving tells why it has ended.
		return nil, err
	}
	return stream, nil
}

func (s *session) close() error {
	s.release("ReleaseSession", &wire.ReleaseSessionRequest{Session: s.id, User: s.user})
	s.giveUp(errors.New("the session on the Spark cluster is closed"))
	return s.conn.Close()
}
