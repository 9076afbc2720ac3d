package remote

import (
	"errors"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/pkg/sftp"

	"github.com/etl-run/etl/datasource/relational"
)

// passing marks a store's own error, so that a like one from the other end of a step is not taken for it.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// Transient reports whether err is an outage of a store, which a retry may outlast.
func Transient(err error) bool { return errors.As(err, &passing{}) }

func markPassing(err error) error {
	reply, _ := errors.AsType[*textproto.Error](err)
	request, _ := errors.AsType[*url.Error](err)
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	switch {
	case relational.NetworkFault(err), errors.Is(err, sftp.ErrSSHFxConnectionLost):
	case reply != nil && slices.Contains([]int{421, 425, 426, 450, 451}, reply.Code): // a broken connection, a busy file, a fault of the server
	case answer.StatusCode == 408 || answer.StatusCode == 429 || answer.Code == "RequestTimeout": // S3 sends the last with 400.
	case answer.StatusCode == 500 || answer.StatusCode >= 502 && answer.StatusCode <= 504:
	case request != nil && strings.HasPrefix(request.Err.Error(), "Connection closed"): // The S3 client's words for io.EOF.
	default:
		return err
	}
	return passing{err}
}
