package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etl-run/etl/internal/lazy"
)

// ErrUnavailable marks a failure of the cluster, not of the job, so that a retry may succeed.
var ErrUnavailable = errors.New("the Spark cluster is not available")

// failure is an error that Spark has raised.
type failure struct {
	message string
	// line counts from 1 and is 0 if unknown. column counts characters from 0.
	line, column int
}

func (f *failure) Error() string { return f.message }

var (
	// The message ends where its SQL state, position, plan or stack trace starts.
	messageEnd = lazy.Regexp(`\s*SQLSTATE: \w{5}|; line \d+ pos \d+|\s*\(line \d+, pos \d+\)|\s*== SQL|;\n|\n\s+at |\s*Driver stacktrace:`)
	taskPrefix = lazy.Regexp(`^(?s)Job aborted due to stage failure: .*?\(TID \d+\) \([^)]*\): (?:[\w.$]+(?:Exception|Error): )?`)
	position   = lazy.Regexp(`\bline (\d+),? (pos|position) (\d+)`)
	lostWork   = lazy.Regexp(`INVALID_HANDLE\.|INVALID_CURSOR\.|CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|ExecutorLostFailure|FetchFailed|` +
		`SparkContext was shut down|stopped SparkContext|Master removed our application`)
)

// explain turns the error of a call made with ctx into one for the user.
func (s *session) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	reply := status.Convert(err)
	switch text := reply.Message(); {
	case reply.Code() == codes.Unauthenticated || reply.Code() == codes.PermissionDenied:
		return fmt.Errorf("the Spark cluster at %s refuses the login; check the token in etl.spark.token or etl.spark.url", s.address.hostPort)
	case reply.Code() == codes.Unavailable && strings.Contains(text, "tls: "):
		return fmt.Errorf("no TLS connection to the Spark cluster at %s; check use_ssl and etl.spark.caFile: %s", s.address.hostPort, text)
	case reply.Code() == codes.Unavailable:
		return fmt.Errorf("%w: %s: %w", ErrUnavailable, s.address.hostPort, err)
	case reply.Code() == codes.Unimplemented:
		return fmt.Errorf("%s is not a Spark Connect server: %s", s.address.hostPort, text)
	default:
		f := parseFailure(text)
		if lostWork().MatchString(f.message) {
			return fmt.Errorf("%w: it has lost this run's work: %s", ErrUnavailable, f.message)
		}
		return f
	}
}

func parseFailure(text string) *failure {
	text = strings.TrimSpace(taskPrefix().ReplaceAllString(text, ""))
	end := messageEnd().FindStringIndex(text)
	if end == nil {
		return &failure{message: text}
	}
	f := &failure{message: text[:end[0]]}
	// A position that follows the name of a view or function is not in the statement.
	if at := position().FindStringSubmatch(text[end[0]:]); at != nil && !strings.Contains(text, "== SQL of ") {
		f.line, _ = strconv.Atoi(at[1]) // The pattern admits only digits.
		if f.column, _ = strconv.Atoi(at[3]); at[2] == "position" {
			f.column--
		}
	}
	return f
}
