package transformers

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/flate"
)

const unfinishedArchive = ".etl-zip-"

// moveToArchive deletes files once a new archive of them is on disk and has been read back.
func (f *sweptFolder) moveToArchive(ctx context.Context, files []fs.FileInfo, path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// Whoever could not read one of the files cannot read the archive.
	shared := fs.FileMode(0o066)
	for _, file := range files {
		shared &= file.Mode()
	}
	out, err := os.OpenFile(filepath.Join(dir, unfinishedArchive+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600|shared)
	if err != nil {
		return err
	}
	if err = errors.Join(f.writeArchive(ctx, out, files), out.Close()); err == nil {
		err = verifyArchive(ctx, out.Name(), files)
	}
	if err == nil {
		path, err = publishArchive(out.Name(), path)
	}
	if err != nil {
		_ = os.Remove(out.Name()) // The files are all still there.
		return err
	}
	f.log.Info("archived", "archive", path, "files", len(files))

	for _, file := range files {
		if now, err := f.Lstat(file.Name()); err == nil && !sameContent(file, now) {
			f.log.Warn("the file has changed since it was archived, and is kept", "file", f.pathOf(file.Name()))
		} else if err := f.delete(ctx, file.Name()); err != nil {
			return err
		}
	}
	return nil
}

func sameContent(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
}

func (f *sweptFolder) writeArchive(ctx context.Context, out *os.File, files []fs.FileInfo) error {
	archive := zip.NewWriter(out)
	compressor, _ := flate.NewWriter(nil, flate.DefaultCompression) // The level is valid.
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	for _, file := range files {
		if err := f.addToArchive(ctx, archive, file); err != nil {
			return fmt.Errorf("%s: %w", f.pathOf(file.Name()), err)
		}
	}
	return errors.Join(archive.Close(), out.Sync())
}

func (f *sweptFolder) addToArchive(ctx context.Context, archive *zip.Writer, file fs.FileInfo) error {
	in, err := f.Open(file.Name())
	if err != nil {
		return err
	}
	defer in.Close()
	header, err := zip.FileInfoHeader(file)
	if err != nil {
		return err
	}
	header.Method = zip.Deflate
	entry, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	if _, err := io.Copy(entry, interruptible{ctx, in}); err != nil {
		return err
	}
	now, err := in.Stat()
	if err == nil && !sameContent(file, now) {
		return errors.New("it changed while it was being archived; choose only files that are complete")
	}
	return err
}

// verifyArchive reads every entry, which checks its CRC.
func verifyArchive(ctx context.Context, path string, files []fs.FileInfo) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	if len(archive.File) != len(files) {
		return fmt.Errorf("the archive reads back with %d of its %d files", len(archive.File), len(files))
	}
	for i, entry := range archive.File {
		in, err := entry.Open()
		if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, interruptible{ctx, in})
		if err = errors.Join(err, in.Close()); err == nil && size != files[i].Size() {
			err = fmt.Errorf("it has %d of %d bytes", size, files[i].Size())
		}
		if err != nil {
			return fmt.Errorf("reading %s back from the archive: %w", entry.Name, err)
		}
	}
	return nil
}

// publishArchive renames unfinished to path, or to the first numbered form of it that is free.
func publishArchive(unfinished, path string) (string, error) {
	extension := filepath.Ext(path)
	for n, stem := 2, strings.TrimSuffix(path, extension); ; n++ {
		// Creating the name claims it, where a rename alone would replace what is there.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			path = fmt.Sprintf("%s-%d%s", stem, n, extension)
			continue
		} else if err != nil {
			return "", err
		}
		if err := errors.Join(claim.Close(), os.Rename(unfinished, path)); err != nil {
			return "", err
		}
		return path, syncParents(path)
	}
}

// syncParents covers the folders that may have been created for path.
func syncParents(path string) error {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		folder, err := os.Open(dir)
		if errors.Is(err, fs.ErrPermission) {
			break // It is not one of those.
		} else if err != nil {
			return err
		}
		// Some file systems cannot sync a folder.
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}

// isArchive reports whether name is archive, a numbered form of it, or an unfinished archive.
func isArchive(name, archive string) bool {
	extension := filepath.Ext(archive)
	rest, starts := strings.CutPrefix(name, strings.TrimSuffix(archive, extension)+"-")
	number, ends := strings.CutSuffix(rest, extension)
	return name == archive || starts && ends && strings.Trim(number, "0123456789") == "" || strings.HasPrefix(name, unfinishedArchive)
}

// interruptible ends a long copy when the run is cancelled.
type interruptible struct {
	ctx context.Context
	in  io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}
