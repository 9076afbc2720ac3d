package remote

import (
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // S3's checksum.
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	maxParts     = 10_000
	longestPause = 400 * time.Millisecond
	// tagKey is the metadata by which an object shows which upload it came from.
	tagKey = "Etl-Upload"
)

// ErrUploadGone says that an Upload has either been aborted, or been completed and its object replaced or removed.
var ErrUploadGone = errors.New("the upload is no longer there")

// Upload is an object that has been sent, and that nobody sees until Complete.
// It can be completed only once, and by any process.
type Upload struct {
	Path, ID, Tag string
	Parts         []string
	// Replaces, if set, is the ETag that the object at Path must still have; empty for no object.
	Replaces *string `json:",omitempty"`
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, from, path string) error {
	upload, err := s.Send(ctx, from, path)
	if err != nil {
		return err
	}
	if err = s.Complete(ctx, upload); err != nil {
		s.Abort(ctx, upload)
	}
	return err
}

// Send uploads a local file in parts.
func (s *S3) Send(ctx context.Context, from, path string) (Upload, error) {
	file, size, err := openSized(from)
	if err != nil {
		return Upload{}, err
	}
	defer file.Close()
	each := max(partBytes, size/maxParts+1)
	upload := Upload{Path: path, Tag: rand.Text(), Parts: make([]string, max(1, (size+each-1)/each))}
	bucket, key := split(path)
	if upload.ID, err = s.core.NewMultipartUpload(ctx, bucket, key, minio.PutObjectOptions{UserMetadata: map[string]string{tagKey: upload.Tag}}); err != nil {
		return Upload{}, s.failed("writing", path, err)
	}
	parts, ctx := errgroup.WithContext(ctx)
	parts.SetLimit(concurrentParts)
	for i := range upload.Parts {
		parts.Go(func() error {
			start := int64(i) * each
			content := io.NewSectionReader(file, start, min(each, size-start))
			sum, err := checksum(content)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			part, err := s.core.PutObjectPart(ctx, bucket, key, upload.ID, i+1, content, content.Size(), minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
			upload.Parts[i] = part.ETag
			return err
		})
	}
	if err := parts.Wait(); err != nil {
		s.Abort(ctx, upload)
		return Upload{}, s.failed("writing", path, err)
	}
	return upload, nil
}

// Complete makes an upload visible, unless it is already. After ErrChanged it never has been.
func (s *S3) Complete(ctx context.Context, upload Upload) error {
	ctx = context.WithoutCancel(ctx) // MinIO loses an upload whose completion is broken off.
	bucket, key := split(upload.Path)
	look := func() (minio.ObjectInfo, error) {
		object, err := s.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		if err = s.failed("looking for", upload.Path, err); errors.Is(err, fs.ErrNotExist) {
			return minio.ObjectInfo{}, nil
		}
		return object, err
	}
	var options minio.PutObjectOptions
	var refusal error
	if upload.Replaces != nil {
		// Not every server heeds the condition here.
		if object, err := look(); err != nil {
			return err
		} else if object.ETag != *upload.Replaces {
			refusal = ErrChanged
		}
		options = onlyOver(*upload.Replaces)
	}
	if refusal == nil {
		parts := make([]minio.CompletePart, len(upload.Parts))
		for i, etag := range upload.Parts {
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
		}
		if _, refusal = s.core.CompleteMultipartUpload(ctx, bucket, key, upload.ID, parts, options); refusal == nil {
			return nil
		}
	}
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		_, gone := s.core.ListObjectParts(ctx, bucket, key, upload.ID, 0, 1)
		if object, err := look(); err != nil || object.UserMetadata[tagKey] == upload.Tag {
			return err
		}
		// While another process completes the upload, it is gone and the object is not there yet.
		err := s.failed("publishing", upload.Path, cmp.Or(gone, refusal))
		if !errors.Is(err, ErrUploadGone) || pause > longestPause {
			return err
		}
		time.Sleep(pause)
	}
}

// Abort frees an upload, even after a cancellation. One that stays is invisible.
func (s *S3) Abort(ctx context.Context, upload Upload) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	bucket, key := split(upload.Path)
	_ = s.core.AbortMultipartUpload(ctx, bucket, key, upload.ID)
}

// Swap replaces the object that has this ETag, or with none creates it, and
// returns the new ETag. It fails with ErrChanged if another was faster.
func (s *S3) Swap(ctx context.Context, from, path, etag string) (string, error) {
	file, size, err := openSized(from)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content := io.NewSectionReader(file, 0, size)
	sum, err := checksum(content)
	if err != nil {
		return "", err
	}
	bucket, key := split(path)
	object, err := s.core.PutObject(ctx, bucket, key, content, size, sum, "", onlyOver(etag))
	return object.ETag, s.failed("writing", path, err)
}

func onlyOver(etag string) minio.PutObjectOptions {
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	return options
}

func openSized(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// checksum leaves the position of content as it is.
func checksum(content *io.SectionReader) (string, error) {
	hash := md5.New() //nolint:gosec // See the import.
	_, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size()))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)), err
}
