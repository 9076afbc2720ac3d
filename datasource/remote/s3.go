package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// partBytes is how much of a large object one request moves.
const partBytes = 16 << 20

// S3 is a Store of buckets.
type S3 struct {
	core      *minio.Core
	transport *http.Transport
}

// Abs implements Store.
func (s *S3) Abs(written string) string {
	_, rest, _ := strings.Cut(written, "://")
	return path.Join("/", rest)
}

// URL implements Store.
func (s *S3) URL(path string) string { return "s3:/" + path }

// Close implements Store.
func (s *S3) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

func split(path string) (bucket, key string) {
	bucket, key, _ = strings.Cut(path[1:], "/")
	return bucket, key
}

// failed turns the service's codes into this package's errors. A missing bucket is a mistake, not a missing file.
func (s *S3) failed(doing, path string, err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case answer.Code == minio.NoSuchUpload, answer.Code == "InvalidPart":
		err = ErrUploadGone
	case answer.StatusCode == http.StatusPreconditionFailed, answer.Code == "ConditionalRequestConflict":
		err = ErrChanged
	case answer.Code == "InvalidObjectState": // a 403, as is the next
		err = errors.New("the object is archived, as in Glacier; restore it first")
	case answer.Code == "RequestTimeTooSkewed":
		err = errors.New("this machine's clock is too far from the server's; set it")
	case answer.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w: %s; check the credentials and what they may do", fs.ErrPermission, strings.TrimSuffix(answer.Error(), "."))
	}
	return failed(s, doing, path, err)
}

// objectEntry keeps whole seconds, as only a listing has more.
func objectEntry(bucket string, object minio.ObjectInfo) Entry {
	return Entry{
		Path: "/" + bucket + "/" + strings.TrimSuffix(object.Key, "/"), Folder: strings.HasSuffix(object.Key, "/"),
		Bytes: object.Size, Modified: object.LastModified.Truncate(time.Second), ETag: object.ETag,
	}
}

// Stat implements Store. A folder is a prefix that some key has.
func (s *S3) Stat(ctx context.Context, path string) (Entry, error) {
	bucket, key := split(path)
	if key == "" {
		return Entry{Path: path, Folder: true}, nil
	}
	object, err := s.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		for below := range s.core.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: key + "/", MaxKeys: 1}) {
			return Entry{Path: path, Folder: true}, s.failed("listing", path, below.Err)
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return objectEntry(bucket, object), s.failed("looking for", path, err)
}

// List implements Store.
func (s *S3) List(ctx context.Context, folder string) ([]Entry, error) {
	return s.Search(ctx, folder, "", false)
}

// Search returns what is in folder and has a name with this start; if deep, the objects below it at any depth.
func (s *S3) Search(ctx context.Context, folder, start string, deep bool) (entries []Entry, err error) {
	bucket, prefix := split(folder + "/")
	for object := range s.core.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix + start, Recursive: deep}) {
		switch entry := objectEntry(bucket, object); {
		case object.Err != nil:
			return nil, s.failed("listing", folder, object.Err)
		case object.Key == prefix: // Consoles and Hadoop mark a folder so.
		case entry.Path != path.Clean(entry.Path):
			return nil, fmt.Errorf("%s has an empty part, . or .. in its key, and so is no file's path; rename it, or choose files more narrowly", s.URL(entry.Path))
		case len(entries) == MaxEntries:
			return nil, fmt.Errorf("%s has over %d objects; name a narrower folder, or start the pattern with fixed text", s.URL(folder), MaxEntries)
		default:
			entries = append(entries, entry)
		}
	}
	return entries, context.Cause(ctx) // A cancelled listing just ends.
}

// Get implements Store.
func (s *S3) Get(ctx context.Context, file Entry, to *os.File) error {
	parts, ctx := errgroup.WithContext(ctx)
	parts.SetLimit(concurrentParts)
	for start := int64(0); start < file.Bytes; start += partBytes {
		parts.Go(func() error { return s.getRange(ctx, file, to, start, min(start+partBytes, file.Bytes)) })
	}
	return s.failed("reading", file.Path, parts.Wait())
}

// getRange resumes a body that breaks off. The library repeats only requests that get no answer.
func (s *S3) getRange(ctx context.Context, file Entry, to *os.File, start, end int64) error {
	bucket, key := split(file.Path)
	for tries := 1; ; tries++ {
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetMatchETag(file.ETag), options.SetRange(start, end-1)); err != nil {
			return err
		}
		body, object, _, err := s.core.GetObject(ctx, bucket, key, options)
		if err != nil {
			return err
		}
		if object.ETag != file.ETag || object.Size != end-start {
			return errors.Join(ErrChanged, body.Close())
		}
		copied, err := io.CopyBuffer(io.NewOffsetWriter(to, start), body, make([]byte, min(end-start, 256<<10)))
		_ = body.Close()
		if start += copied; start == end {
			return nil
		} else if tries == requestTries {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
	}
}

// Read returns an object's content and its ETag.
func (s *S3) Read(ctx context.Context, path string) (_ io.ReadCloser, etag string, err error) {
	bucket, key := split(path)
	body, object, _, err := s.core.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
	return body, object.ETag, s.failed("reading", path, err)
}

// Remove implements Store.
func (s *S3) Remove(ctx context.Context, path string) error {
	bucket, key := split(path)
	return s.failed("removing", path, s.core.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{}))
}
