package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/text"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// download is the source ftp or scp.
type download struct {
	system       string
	Connection   string      `key:"connectionName" alias:"configPrefix" help:"The server, as the settings NAME.TYPE.* or the variable ETL_CONN_NAME describe it."`
	FilePath     keys.Path   `key:"filePath" help:"A file, a folder or a pattern on the server."`
	FilePaths    []keys.Path `key:"filePaths" help:"Several files, folders or patterns."`
	FileDir      keys.Path   `key:"fileDir" help:"A folder whose files are copied. By default the connection's."`
	NamePattern  string      `key:"fileNamePattern" help:"A regular expression that some part of a file's name has to match."`
	AllowNoFiles bool        `key:"allowNoFiles" default:"false" help:"Finding no file is no error."`
	Decompress   bool        `key:"decompress" default:"false" help:"Decompress .gz and .zst files, which lose that ending."`
	Codec        string      `key:"codecExtension" help:"With decompress, .gz or .zst: the compression of files whose names do not tell it."`
	Encoding     string      `key:"encoding" inert:"true" help:"Files are copied as bytes."`
	files.OnceKeys
}

func (d *download) choice() *files.SourceKeys {
	k := &files.SourceKeys{FilePath: d.FilePath, FilePaths: d.FilePaths, FileDir: d.FileDir, FileNamePattern: d.NamePattern, AllowNoFiles: d.AllowNoFiles, OnceKeys: d.OnceKeys}
	if k.FilePath == "" {
		k.FileDir = cmp.Or(k.FileDir, ".")
	}
	return k
}

// Validate implements datasource.Validator.
func (d *download) Validate(mode datasource.WriteMode) error {
	return cmp.Or(d.choice().Validate(mode), (&text.Keys{Codec: d.Codec}).Check())
}

// Open implements datasource.Source.
func (d *download) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	chosen, err := d.choice().ChooseFrom(ctx, env, files.Origin{Server: server(env, d.system, d.Connection), Label: d.system + " " + d.Connection})
	if err != nil {
		return nil, err
	}
	return handOver(ctx, env, read, chosen, d.Decompress, d.Codec)
}

// hdfsSource reads lines, or without a layout is a download from local or S3 paths.
type hdfsSource struct {
	files.SourceKeys
	text.ReadKeys
	Decompress bool `key:"decompress" default:"false" help:"Where files are copied: decompress .gz and .zst files, which lose that ending."`
}

// Validate implements datasource.Validator.
func (s *hdfsSource) Validate(mode datasource.WriteMode) error {
	return cmp.Or(s.SourceKeys.Validate(mode), s.Check())
}

// Open implements datasource.Source.
func (s *hdfsSource) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	if s.IsSet() {
		return s.Read(ctx, env, s.Reader(env, read.Declared))
	}
	chosen, err := s.Choose(ctx, env, nil)
	if err != nil {
		return nil, err
	}
	return handOver(ctx, env, read, chosen, s.Decompress, s.Codec)
}

// handOver lists the files for a target to copy, from the run's own folder.
func handOver(ctx context.Context, env *datasource.Env, read datasource.Read, chosen []files.File, decompress bool, codec string) (rows.Stream, error) {
	if len(read.Declared) > 0 && read.Declared.Index(pathColumn) < 0 {
		return nil, errors.New("the source copies whole files, and the target takes rows; copy them with target=hdfs and read them in the next step, or give source=hdfs a separator")
	}
	paths, err := prepare(env, chosen, func(file files.File, path string) (string, error) {
		if !decompress {
			return path, os.Symlink(file.Path, path)
		}
		if files.Compressed(path) {
			path = strings.TrimSuffix(path, filepath.Ext(path))
		}
		content, err := file.CompressedAs(codec).Open()
		if err != nil {
			return "", err
		}
		defer content.Close()
		return path, writeFile(path, newBudget(ctx, file.Size, 0).limit(content))
	})
	if err != nil {
		return nil, err
	}
	return listCopies(read, paths, paths)
}

// prepare has create make a file for each chosen one, at or beside a new path with its name.
func prepare(env *datasource.Env, chosen []files.File, create func(file files.File, path string) (string, error)) ([]string, error) {
	dir, err := files.TempFolder(env)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(chosen))
	for i, file := range chosen {
		folder := filepath.Join(dir, strconv.Itoa(i))
		if err := os.Mkdir(folder, 0o700); err != nil {
			return nil, err
		}
		if paths[i], err = create(file, filepath.Join(folder, filepath.Base(file.Path))); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return paths, nil
}

func writeFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
