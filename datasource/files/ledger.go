package files

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
)

const (
	ledgerVersion = 1
	// recentWrites is how many writes can overtake one that has lost an answer, for it still to learn its fate.
	recentWrites = 50
)

// ledger is the manifest of a target on S3, which has neither locks nor renames.
// It is one object that is only ever swapped conditionally, with a ledgerHead as its first line.
//
//  1. A writer uploads its files, which stay invisible.
//  2. It swaps its record into the head. That commits the write, and keeps others from theirs.
//  3. It completes the uploads, and removes the obsolete files.
//  4. It swaps the record out, and its receipt in.
//
// Whoever finds a record takes steps 3 and 4, whether or not its writer lives.
// An upload completes only once, so a latecomer cannot bring back old rows.
type ledger struct {
	env  *datasource.Env
	s3   *remote.S3
	path string

	// The rest is the object as it was last read or written.
	etag     string
	head     ledgerHead
	receipts manifest // a local copy
}

type ledgerHead struct {
	Version int
	// Nonce gives each state its own ETag.
	Nonce   string
	Pending *ledgerRecord `json:",omitempty"`
	// Done are the IDs of the latest records that were carried out.
	Done []string `json:",omitempty"`
}

type ledgerRecord struct {
	ID      string
	Uploads []remote.Upload
	Remove  []remote.Entry
	Receipt []byte
}

// errUnsettled keeps a writer from aborting uploads that the ledger may count on.
var errUnsettled = errors.New("the write may be committed, and if so the next read or write of the target completes it")

// load reads the head, and the receipts if they are wanted or a record has to be carried out.
func (l *ledger) load(ctx context.Context, wantsReceipts bool) error {
	body, etag, err := l.s3.Read(ctx, l.path)
	l.etag, l.head = etag, ledgerHead{}
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && wantsReceipts:
		return l.keepReceipts(strings.NewReader(""))
	case missing:
		return nil
	case err != nil:
		return err
	}
	defer body.Close()
	content := bufio.NewReader(body)
	line, err := content.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %s: %w", l.s3.URL(l.path), err)
	}
	if json.Unmarshal(line, &l.head) != nil || l.head.Version != ledgerVersion || !l.head.Pending.staysIn(filepath.Dir(l.path)) {
		return fmt.Errorf("%s is damaged, or from a newer version of etl; without its receipts rows could be written twice, so restore it, or remove it to accept that", l.s3.URL(l.path))
	}
	if !wantsReceipts && l.head.Pending == nil {
		return nil
	}
	return l.keepReceipts(content)
}

func (r *ledgerRecord) staysIn(folder string) bool {
	outside := func(path string) bool { return !strings.HasPrefix(filepath.Clean(path), folder+"/") }
	return r == nil || !slices.ContainsFunc(r.Uploads, func(u remote.Upload) bool { return outside(u.Path) }) &&
		!slices.ContainsFunc(r.Remove, func(e remote.Entry) bool { return outside(e.Path) })
}

func (l *ledger) keepReceipts(content io.Reader) error {
	if l.receipts == "" {
		dir, err := TempFolder(l.env)
		if err != nil {
			return err
		}
		l.receipts = manifest(filepath.Join(dir, "receipts"))
	}
	return writeCopy(string(l.receipts), content)
}

func writeCopy(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// swap stores the receipts under a head with this record, which may be nil, unless the object has changed.
func (l *ledger) swap(ctx context.Context, pending *ledgerRecord) error {
	head := ledgerHead{Version: ledgerVersion, Nonce: rand.Text(), Pending: pending, Done: l.head.Done}
	line, _ := json.Marshal(head) // Strings and numbers always marshal.
	receipts, err := os.OpenFile(string(l.receipts), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer receipts.Close()
	whole := string(l.receipts) + ".whole"
	if err := writeCopy(whole, io.MultiReader(strings.NewReader(string(line)+"\n"), receipts)); err != nil {
		return err
	}
	etag, err := l.s3.Swap(ctx, whole, l.path, l.etag)
	if errors.Is(err, fs.ErrNotExist) {
		return remote.ErrChanged
	} else if err == nil {
		l.etag, l.head = etag, head
	}
	return err
}

// settle loads the ledger, once it holds no record. GivesUp, if set, says which
// records may be dropped when their uploads have vanished; only writers set it.
func (l *ledger) settle(ctx context.Context, givesUp func(*ledgerRecord) bool) (found bool, err error) {
	var failed error
	for etag := ""; ; found = true {
		if err := l.load(ctx, givesUp != nil); err != nil || l.head.Pending == nil {
			return found, err
		}
		// A failure counts only if nobody else has moved on meanwhile.
		switch gone := errors.Is(failed, remote.ErrUploadGone); {
		case l.etag != etag:
			etag, failed = l.etag, l.carryOut(ctx)
		case gone && givesUp != nil && givesUp(l.head.Pending):
			l.env.Log.Warn("gave up an interrupted write whose uploads are gone", "target", l.s3.URL(filepath.Dir(l.path)))
			failed = l.swap(ctx, nil)
		case gone:
			return true, fmt.Errorf("a write was interrupted and cannot be completed: %w. Its file has been taken away since, or the upload has expired; "+
				"see which of its rows have arrived, and write them again, for an append after etl forget", failed)
		default:
			return true, fmt.Errorf("a write was interrupted and cannot be completed from here; run its job again, or this one as a user who may write there: %w", failed)
		}
	}
}

// carryOut takes steps 3 and 4. It drops a write that would undo another program's, and returns remote.ErrChanged.
func (l *ledger) carryOut(ctx context.Context) error {
	record := l.head.Pending
	err := each(ctx, len(record.Uploads), func(ctx context.Context, i int) error {
		return l.s3.Complete(ctx, record.Uploads[i])
	})
	if errors.Is(err, remote.ErrChanged) && record.Uploads[0].Replaces != nil && l.swap(ctx, nil) == nil {
		l.s3.Abort(ctx, record.Uploads[0])
	}
	if err != nil {
		return err
	}
	err = each(ctx, len(record.Remove), func(ctx context.Context, i int) error {
		old := record.Remove[i]
		switch now, err := l.s3.Stat(ctx, old.Path); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || now.ETag != old.ETag || !now.Modified.Equal(old.Modified):
			return err // A later write has taken the name.
		}
		return l.s3.Remove(ctx, old.Path)
	})
	if err == nil && record.Receipt != nil {
		var end int64
		if end, err = l.receipts.scan(func(entry) error { return nil }); err == nil {
			err = l.receipts.put(record.Receipt, end)
		}
	}
	if err != nil {
		return err
	}
	l.head.Done = append(l.head.Done[max(0, len(l.head.Done)-recentWrites):], record.ID)
	return l.swap(ctx, nil)
}

// commit takes steps 2 to 4 on a settled ledger. After an error other than errUnsettled the write has not happened.
func (l *ledger) commit(ctx context.Context, record *ledgerRecord) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, record.ID = context.WithoutCancel(ctx), rand.Text()
	err := l.swap(ctx, record)
	if err == nil {
		if err = l.carryOut(ctx); err == nil {
			return nil
		}
	}
	// An answer may have been lost, or another process may have carried the record out.
	switch _, unsettled := l.settle(ctx, nil); {
	case unsettled != nil:
		return fmt.Errorf("%w: %w", errUnsettled, cmp.Or(errors.Unwrap(unsettled), unsettled))
	case slices.Contains(l.head.Done, record.ID):
		return nil
	}
	return err
}

// searchWhole is Search, once no write to what it finds is half done.
func searchWhole(ctx context.Context, env *datasource.Env, s3 *remote.S3, folder, start string, deep bool) ([]remote.Entry, error) {
	settle := func(folder string) (bool, error) {
		found, err := (&ledger{env: env, s3: s3, path: filepath.Join(folder, ReceiptsName)}).settle(ctx, nil)
		if !found && errors.Is(err, fs.ErrPermission) {
			return false, nil // The user may read only a part of the target.
		}
		return found, err
	}
	for above, partition := folder, true; partition; above = filepath.Dir(above) {
		if _, err := settle(above); err != nil {
			return nil, err
		}
		_, partition = parseFolder(filepath.Base(above))
	}
	entries, err := s3.Search(ctx, folder, start, deep)
	changed := false
	for _, entry := range entries {
		if err == nil && entry.Name() == ReceiptsName && filepath.Dir(entry.Path) != folder {
			var found bool
			found, err = settle(filepath.Dir(entry.Path))
			changed = changed || found
		}
	}
	if err == nil && changed {
		return s3.Search(ctx, folder, start, deep)
	}
	return entries, err
}
