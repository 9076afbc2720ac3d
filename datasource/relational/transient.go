package relational

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
)

// These mark the errors of a database's own connection, so that a like error
// from the other end of a step, such as a file that ends early, is not taken for one.
var (
	ErrUnreachable = errors.New("the server cannot be reached")
	ErrLost        = errors.New("the connection to the server was lost")
)

// ErrCommitUnknown says that a failed write may have happened all the same.
var ErrCommitUnknown = errors.New("it is unknown whether the write was committed")

// Disconnected reports whether err is ErrUnreachable or ErrLost.
func Disconnected(err error) bool { return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrLost) }

var networkFaults = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED,
	syscall.EPIPE, syscall.ENETUNREACH, syscall.ENETDOWN, syscall.EHOSTUNREACH, syscall.EHOSTDOWN,
}

// NetworkFault reports whether a driver's error is one of the network's that may pass.
// A host name that does not exist and a refused certificate are not.
func NetworkFault(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTemporary || lookup.IsTimeout
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true
	}
	// A server that restarts removes its Unix socket.
	if failure, ok := errors.AsType[*net.OpError](err); ok && errors.Is(failure, syscall.ENOENT) {
		return true
	}
	return slices.ContainsFunc(networkFaults, func(fault error) bool { return errors.Is(err, fault) })
}

// commitError explains the error of a statement that commits.
func commitError(err error) error {
	if errors.Is(err, ErrLost) {
		return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
	}
	return err
}
