package transfer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

const (
	maxEntries = 100_000
	// A file may expand to maxRatio times its size, and a small one to freeBytes.
	maxRatio  = 200
	freeBytes = 1 << 30
)

// archives is the source compresstar.
type archives struct {
	TarPath      keys.Path `key:"tarPath" required:"true" remote:"true" help:"A folder, a slash, and a regular expression that some part of each archive's name has to match."`
	TargetPath   keys.Path `key:"targetPath" required:"true" remote:"true" help:"The folder for the entries. A slash in an entry's name becomes an underscore."`
	BakPath      keys.Path `key:"bakPath" remote:"true" help:"The folder that the archives move to once the whole run has succeeded. Without it they stay."`
	NamePattern  string    `key:"fileNamePattern" help:"A regular expression that some part of an entry's name has to match."`
	SkipEmpty    bool      `key:"isPassEmptyFile" default:"false" help:"Leave out empty entries."`
	MaxMB        int       `key:"maxExpandedMB" help:"How much one archive may hold. By default 200 times its size, and at least 1024."`
	AllowNoFiles bool      `key:"allowNoFiles" default:"false" help:"Finding no archive is no error."`
	Connection   string    `key:"connectionName" help:"The S3 connection for s3:// paths."`
	TmpPath      string    `key:"tmpPath" inert:"true" help:"Entries wait in a hidden folder inside targetPath, or for S3 under etl.tempDir."`
	Encoding     string    `key:"encoding" inert:"true" help:"Entries are copied as bytes."`
	files.OnceKeys
}

func (a *archives) choice() *files.SourceKeys {
	folder, pattern := path.Split(string(a.TarPath))
	k := &files.SourceKeys{FileDir: keys.Path(cmp.Or(folder, ".")), FileNamePattern: pattern, AllowNoFiles: a.AllowNoFiles, ConnectionName: a.Connection, OnceKeys: a.OnceKeys}
	k.DeleteSource = k.DeleteSource || a.BakPath != ""
	return k
}

// Validate implements datasource.Validator.
func (a *archives) Validate(datasource.WriteMode) error {
	if _, err := regexp.Compile(a.choice().FileNamePattern); err != nil {
		return fmt.Errorf(`tarPath ends in a regular expression, such as in/.*\.tar\.gz$: %w`, err)
	}
	if _, err := regexp.Compile(a.NamePattern); err != nil {
		return fmt.Errorf("fileNamePattern is a regular expression: %w", err)
	}
	if a.BakPath != "" && path.Clean(string(a.BakPath)) == path.Clean(string(a.choice().FileDir)) {
		return errors.New("bakPath is the folder of tarPath; name another")
	}
	return nil
}

// Open implements datasource.Source. No entry is published until all archives have proved whole.
func (a *archives) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	chosen, err := a.choice().ChooseFrom(ctx, env, files.Origin{KeepIn: a.BakPath})
	if err != nil {
		return nil, err
	}
	stores := &files.Stores{Env: env, Connection: a.Connection}
	defer stores.Close()
	u := &unpacker{archives: a, wanted: regexp.MustCompile(a.NamePattern), taken: map[string]takenName{}}
	if u.delivery, err = stores.Deliver(ctx, a.TargetPath); err != nil {
		return nil, err
	}
	defer u.delivery.Close()
	for _, archive := range chosen {
		u.taken[filepath.Base(archive.Path)] = takenName{by: archive.Name} // The entries may go into the archives' folder.
	}
	for _, archive := range chosen {
		if err := u.unpack(ctx, archive); err != nil {
			return nil, fmt.Errorf("%s: %w", archive.Name, err)
		}
	}
	paths, err := u.delivery.Finish(ctx)
	if err != nil {
		return nil, err
	}
	return listing(read, paths, u.sizes), nil
}

type unpacker struct {
	*archives
	wanted   *regexp.Regexp
	delivery *files.Delivery
	sizes    []int64
	taken    map[string]takenName
}

// takenName tells what has a name in the target folder, and the digest of its content.
type takenName struct {
	by  string
	sum []byte
}

func (u *unpacker) unpack(ctx context.Context, archive files.File) error {
	if !files.Compressed(archive.Path) && !strings.EqualFold(filepath.Ext(archive.Path), ".tar") {
		archive = archive.CompressedAs(".gz")
	}
	content, err := archive.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// Headers are not in the declared sizes, and the holes of a sparse file are not in the stream.
	stream, declared := newBudget(ctx, archive.Size, u.MaxMB).limit(content), newBudget(ctx, archive.Size, u.MaxMB)
	entries := tar.NewReader(stream)
	for count := 1; ; count++ {
		header, err := entries.Next()
		switch {
		case rows.Ended(err):
			_, err = io.Copy(io.Discard, stream) // The checksum comes last.
			return err
		case err != nil:
			return err
		case count > maxEntries:
			return fmt.Errorf("it has over %d entries", maxEntries)
		}
		if err = declared.spend(header.Size); err == nil {
			err = u.save(archive, header, entries)
		}
		if err != nil {
			return fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) save(archive files.File, header *tar.Header, content io.Reader) error {
	name := strings.ReplaceAll(path.Clean(header.Name), "/", "_")
	switch {
	case slices.Contains(strings.Split(header.Name, "/"), ".."):
		return errors.New("its name would lead out of the folder")
	case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader, !u.wanted.MatchString(header.Name):
		return nil
	case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse:
		return errors.New("it is a link or a device, and only files are unpacked; leave it out with fileNamePattern")
	case header.Size == 0 && u.SkipEmpty:
		return nil
	case strings.HasPrefix(name, ".etl-"):
		return errors.New("names that start with .etl- are reserved")
	}
	hash, earlier := sha256.New(), u.taken[name]
	var err error
	if earlier.by == "" {
		u.sizes = append(u.sizes, header.Size)
		_, err = u.delivery.Add(name, io.TeeReader(content, hash))
	} else if _, err = io.Copy(hash, content); err == nil && !bytes.Equal(hash.Sum(nil), earlier.sum) {
		return fmt.Errorf("it would be saved as %s, and so replace %s, which differs; unpack one archive at a time, or narrow fileNamePattern", name, earlier.by)
	}
	u.taken[name] = takenName{fmt.Sprintf("the entry %q of %s", header.Name, archive.Name), hash.Sum(nil)}
	return err
}

// budget bounds what one compressed file expands to.
type budget struct {
	ctx          context.Context
	allowed, use int64
}

func newBudget(ctx context.Context, size int64, maxMB int) *budget {
	return &budget{ctx: ctx, allowed: cmp.Or(min(int64(maxMB), 1<<40)<<20, max(freeBytes, size*maxRatio))}
}

func (b *budget) spend(bytes int64) error {
	if bytes > b.allowed-b.use {
		return fmt.Errorf("it expands to over %d MB, as a decompression bomb would; for an archive that is genuine, raise maxExpandedMB", b.allowed>>20)
	}
	b.use += bytes
	return context.Cause(b.ctx)
}

func (b *budget) limit(content io.Reader) io.Reader { return budgeted{content, b} }

type budgeted struct {
	from io.Reader
	*budget
}

func (b budgeted) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if over := b.spend(int64(n)); over != nil {
		return 0, over
	}
	return n, err
}
