package remote

import (
	"errors"
	"net/textproto"
	"net/url"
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
	case reply != nil && (reply.Code == 421 || reply.Code == 425 || reply.Code == 426): // FTP's codes for a broken connection
	case answer.StatusCode == 500 || answer.StatusCode >= 502 && answer.StatusCode <= 504:
	case request != nil && strings.HasPrefix(request.Err.Error(), "Connection closed"): // The S3 client's words for io.EOF.
	default:
		return err
	}
	return passing{err}
}
