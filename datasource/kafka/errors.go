package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource/event"
)

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// passes reports whether err is an outage, an election or a rebalance.
func passes(err error) bool {
	var broker *kerr.Error
	var network *net.OpError
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, kerr.CorruptMessage):
		return false
	case errors.As(err, &broker):
		return broker.Retriable || isAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.BrokerNotAvailable)
	case errors.As(err, &network):
		return network.Op != "remote error" // That is a TLS alert.
	}
	return event.IsRetryable(err) || kgo.IsRetryableBrokerErr(err) || errors.As(err, new(*kgo.ErrFirstReadEOF)) ||
		isAny(err, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF)
}

// explain adds what to do about an error that will not pass.
func explain(err error) error {
	switch {
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return fmt.Errorf("the login to Kafka failed; check sasl.jaas.config and sasl.mechanism: %w", err)
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("%w; an older broker wants the right IdempotentWrite of a producer, so grant that or set enable.idempotence=false", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; check ssl.truststore.location", err)
	}
	return err
}

// persist calls try until it ends in something other than an outage. After
// patience, unless that is 0, it returns the outage as a Retryable error.
func persist(ctx context.Context, log *slog.Logger, patience time.Duration, try func(context.Context) error) error {
	const longestTry, longestWait = 30 * time.Second, 2 * time.Second
	began, warned := time.Now(), time.Time{}
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, longestWait) {
		limited, cancel := context.WithTimeout(ctx, longestTry)
		err := try(limited)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !passes(err):
			return explain(err)
		case patience > 0 && time.Since(began) >= patience:
			return unavailable(err)
		case time.Since(began) > time.Second && time.Since(warned) > time.Minute:
			log.Warn("waiting for Kafka", "error", err)
			warned = time.Now()
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

var errUnavailable = errors.New("the Kafka cluster is not available")

func unavailable(cause error) error {
	return event.Retryable(fmt.Errorf("%w: %w", errUnavailable, cause))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
