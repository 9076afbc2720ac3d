package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/rows"
)

// maxRounds bounds how often a write starts again because another has come first.
const maxRounds = 100

// bucketSink is a target on S3. It stages its files on disk, and publishes them through a ledger.
type bucketSink struct {
	*sink
	s3     *remote.S3
	ledger *ledger
}

var _ datasource.ReceiptKeeper = (*bucketSink)(nil)

func (s *sink) inBucket(written, connection string) (datasource.Sink, error) {
	// Connecting asks the service nothing yet.
	s3, err := remote.OpenS3(context.Background(), s.env.Settings, connection)
	if err != nil {
		return nil, err
	}
	s.path = s3.Abs(written)
	s.name = s3.URL(s.path)
	if len(s.partitionBy) == 0 && (strings.HasSuffix(written, "/") || filepath.Dir(s.path) == "/") {
		return nil, fmt.Errorf("%s is a folder; name a file in it, or set partitionBy", s.name)
	}
	return &bucketSink{s, s3, &ledger{env: s.env, s3: s3, path: s.place().path(manifestSuffix)}}, nil
}

func (b *bucketSink) Close() error { return b.s3.Close() }

func (b *bucketSink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	return b.named(ctx, in, b.write)
}

// hasNoReceipt is true of a write that its job repeats by itself.
func hasNoReceipt(record *ledgerRecord) bool { return record.Receipt == nil }

// Receipts implements datasource.ReceiptKeeper.
func (b *bucketSink) Receipts(ctx context.Context, like datasource.Receipt) ([]datasource.Receipt, error) {
	if _, err := b.ledger.settle(ctx, hasNoReceipt); err != nil {
		return nil, err
	}
	found, _, err := b.ledger.receipts.find(like)
	return found, err
}

// Forget implements datasource.ReceiptKeeper.
func (b *bucketSink) Forget(ctx context.Context, series string, from, to time.Time) (removed int64, err error) {
	matches := forgotten(series, from, to)
	err = again(func() error {
		_, err := b.ledger.settle(ctx, func(record *ledgerRecord) bool {
			receipt, ok := parseEntry(record.Receipt)
			return !ok || matches(receipt)
		})
		if err != nil {
			return err
		}
		if removed, err = b.ledger.receipts.remove(string(b.ledger.receipts)+scratchSuffix, matches); err != nil || removed == 0 {
			return err
		}
		return b.ledger.swap(ctx, nil)
	})
	return removed, err
}

// again repeats a round that has lost a race.
func again(round func() error) error {
	for rounds := 1; ; rounds++ {
		if err := round(); !errors.Is(err, remote.ErrChanged) || errors.Is(err, errUnsettled) || rounds == maxRounds {
			return err
		}
	}
}

func (b *bucketSink) write(ctx context.Context, in rows.Stream) (count int64, err error) {
	partitioned := len(b.partitionBy) > 0
	switch there, err := b.s3.Stat(ctx, b.path); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission): // The write itself may be allowed.
	case err != nil:
		return 0, err
	case partitioned && !there.Folder:
		return 0, errors.New("it is a file, but with partitionBy filePath names a folder")
	case !partitioned && there.Folder:
		return 0, errors.New("it is a folder; name a file in it, or set partitionBy")
	}
	dir, err := TempFolder(b.env)
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // or it goes with the run's folder
	stage := &stage{dir: dir, unsynced: true}
	switch {
	case partitioned:
		count, err = b.stagePartitions(ctx, stage, in)
	case b.appends || b.format.KeepsOld:
		return b.extend(ctx, stage, in)
	default:
		count, err = stage.write(ctx, filepath.Base(b.path), b.output(), in, b.format.Write)
	}
	if err != nil {
		return 0, err
	}
	return count, b.upload(ctx, stage, func(uploads []remote.Upload) error {
		return again(func() error {
			_, err := b.ledger.settle(ctx, hasNoReceipt)
			if plain := !partitioned && b.receipt == nil; plain && (err == nil || b.ledger.head.Pending == nil && errors.Is(err, fs.ErrPermission)) {
				return b.s3.Complete(ctx, uploads[0])
			}
			record := &ledgerRecord{Uploads: uploads}
			if err == nil && partitioned {
				record.Remove, err = b.obsolete(ctx, stage.staged)
			}
			if err != nil {
				return err
			}
			return b.commit(ctx, record, count)
		})
	})
}

// extend replaces the object by one that has its content too. The rows wait on disk, in case another writer comes first.
func (b *bucketSink) extend(ctx context.Context, stage *stage, in rows.Stream) (count int64, err error) {
	waiting, err := setAside(ctx, filepath.Join(stage.dir, "rows"), b.env.Meter.Watch(in))
	if err != nil {
		return 0, err
	}
	err = again(func() error {
		if _, err := b.ledger.settle(ctx, hasNoReceipt); err != nil {
			return err
		}
		old, err := b.s3.Stat(ctx, b.path)
		copied := filepath.Join(stage.dir, "old")
		if errors.Is(err, fs.ErrNotExist) {
			old = remote.Entry{}
		} else if err != nil {
			return err
		}
		if err := download(ctx, b.s3, old, copied); err != nil {
			return err
		}
		in, out := waiting(), Output{Meter: &rows.Meter{}, compression: codecOf(b.compression)}
		defer in.Close()
		var matched rows.Stream
		if out.Old, matched, err = b.matchOld(ctx, copied, old, in); err != nil {
			return err
		}
		stage.staged = nil
		if count, err = stage.write(ctx, filepath.Base(b.path), out, matched, b.format.Write); err != nil {
			return err
		}
		return b.upload(ctx, stage, func(uploads []remote.Upload) error {
			uploads[0].Replaces = &old.ETag
			return b.commit(ctx, &ledgerRecord{Uploads: uploads}, count)
		})
	})
	return count, err
}

// upload sends the staged files for publish, and frees them if they are sure not to be needed.
func (b *bucketSink) upload(ctx context.Context, stage *stage, publish func([]remote.Upload) error) error {
	uploads := make([]remote.Upload, len(stage.staged))
	err := each(ctx, len(uploads), func(ctx context.Context, i int) (err error) {
		uploads[i], err = b.s3.Send(ctx, stagedPath(stage.dir, i), filepath.Join(b.place().folder, stage.staged[i]))
		return err
	})
	if err == nil {
		err = publish(uploads)
	}
	if err != nil && !errors.Is(err, errUnsettled) {
		sent := slices.DeleteFunc(uploads, func(upload remote.Upload) bool { return upload.ID == "" })
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = each(limited, len(sent), func(ctx context.Context, i int) error {
			b.s3.Abort(ctx, sent[i])
			return nil
		})
	}
	return err
}

func (b *bucketSink) commit(ctx context.Context, record *ledgerRecord, count int64) error {
	if b.receipt != nil {
		b.receipt.Rows = count
		if _, err := b.ledger.receipts.admit(*b.receipt); err != nil {
			return err
		}
		record.Receipt = encodeReceipt(*b.receipt)
	}
	return b.ledger.commit(ctx, record)
}

// obsolete is superseded for a bucket.
func (b *bucketSink) obsolete(ctx context.Context, staged []string) ([]remote.Entry, error) {
	there := remoteTree{ctx, b.env, b.s3, map[string]map[string]remote.Entry{}}
	if len(staged) > concurrentFiles { // One listing of everything beats one for each partition.
		if err := there.expect(b.path, "**"); err != nil {
			return nil, err
		}
	}
	names, err := b.superseded(staged, func(folder string) ([]fs.DirEntry, error) {
		if folder != b.path {
			if _, err := there.stat(folder); err != nil {
				return nil, err
			}
		}
		return there.list(folder)
	})
	entries := make([]remote.Entry, len(names))
	for i, name := range names {
		entries[i] = there.listed[filepath.Join(b.path, filepath.Dir(name))][filepath.Base(name)]
	}
	return entries, err
}
