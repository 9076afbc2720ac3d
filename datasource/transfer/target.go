package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/text"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// target is on a server or, without a system, is hdfs. It writes lines, or without a layout copies files.
type target struct {
	system       string
	FilePath     keys.Path `key:"filePath" remote:"true" help:"The file for the rows, or for the one file that the source has copied."`
	FileDir      keys.Path `key:"fileDir" remote:"true" help:"The folder for the files that the source has copied. On a server, by default the connection's."`
	Connection   string    `key:"connectionName" help:"The server, or for hdfs the S3 connection."`
	ConfigPrefix string    `key:"configPrefix" help:"The same as connectionName for a server. For hdfs, takes fileDir from the setting PREFIX.hdfs.dir."`
	text.Keys
}

// Validate implements datasource.Validator.
func (t *target) Validate(mode datasource.WriteMode) error {
	switch {
	case t.IsSet() && t.FilePath == "":
		return errors.New("no file is named for the rows; set filePath")
	case !t.IsSet() && mode == datasource.Append:
		return errors.New("files that are copied replace those of their names; use writeMode=overwrite, or set separator to append rows")
	case t.system == "" && t.FilePath == "" && t.FileDir == "" && t.ConfigPrefix == "":
		return errors.New("no place is named; set filePath or fileDir")
	}
	return t.Check()
}

// Inspect implements datasource.Inspector. It fills in FileDir from ConfigPrefix.
func (t *target) Inspect(env *datasource.Env) (err error) {
	if t.system == "" && t.FilePath == "" && t.FileDir == "" {
		t.FileDir, err = files.DefaultFolder(env, t.ConfigPrefix)
	}
	return err
}

// Open implements datasource.Target.
func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	if err := t.Inspect(env); err != nil {
		return nil, err
	}
	switch {
	case t.system != "":
	case t.IsSet():
		return t.lines(env, mode, t.FilePath)
	case t.FilePath == "" && t.FileDir == "":
		return nil, fmt.Errorf("no place is named; set fileDir, or the setting %s.hdfs.dir", t.ConfigPrefix)
	}
	return &copier{t, env, &files.Stores{Env: env, Connection: t.Connection, Server: server(env, t.system, cmp.Or(t.Connection, t.ConfigPrefix))}}, nil
}

func (t *target) lines(env *datasource.Env, mode datasource.WriteMode, path keys.Path) (datasource.Sink, error) {
	format, err := t.Writer(env.Zone)
	if err != nil {
		return nil, err
	}
	return (&files.TargetKeys{FilePath: path, ConnectionName: t.Connection}).Sink(env, mode, format)
}

type copier struct {
	*target
	env    *datasource.Env
	stores *files.Stores
}

func (c *copier) Declared() rows.Schema { return nil }

func (c *copier) Close() error {
	c.stores.Close()
	return nil
}

func (c *copier) Write(ctx context.Context, in rows.Stream) (int64, error) {
	if c.IsSet() {
		return c.upload(ctx, in)
	}
	paths, err := c.listed(in)
	switch {
	case err != nil || len(paths) == 0:
	case c.FilePath == "":
		_, err = c.stores.Copy(ctx, paths, cmp.Or(c.FileDir, "."))
	case len(paths) > 1:
		err = fmt.Errorf("filePath names one file, but there are %d to copy; set fileDir instead", len(paths))
	default:
		_, err = c.stores.Put(ctx, paths[0], c.FilePath)
	}
	return int64(len(paths)), err
}

// upload writes the rows to a local file first, so that the server sees nothing of a step that fails.
func (c *copier) upload(ctx context.Context, in rows.Stream) (int64, error) {
	dir, err := files.TempFolder(c.env)
	if err != nil {
		return 0, err
	}
	local := filepath.Join(dir, filepath.Base(string(c.FilePath)))
	sink, err := c.lines(c.env, datasource.Overwrite, keys.Path(local))
	if err != nil {
		return 0, err
	}
	defer sink.Close()
	count, err := sink.Write(ctx, in)
	if err == nil {
		_, err = c.stores.Put(ctx, local, c.FilePath)
	}
	return count, err
}

// listed returns the files of a listing. They have to be this run's, or data could name any file to send away.
func (c *copier) listed(in rows.Stream) (paths []string, _ error) {
	column := in.Schema().Index(pathColumn)
	if column < 0 {
		return nil, errors.New("to write rows, set separator or fieldLengthConfig; without them the target copies the files of a source such as ftp or hdfs")
	}
	scratch, err := c.env.Scratch()
	if err != nil {
		return nil, err
	}
	for row, err := range rows.TextRows(c.env.Meter.Watch(in), c.env.Zone) {
		if err != nil {
			return nil, err
		}
		path := filepath.Clean(row[column].Text)
		if !strings.HasPrefix(path, scratch+string(filepath.Separator)) {
			return nil, fmt.Errorf("%q is not a file that a source has handed over; choose files with source=hdfs, or leave out hdfsDir", row[column].Text)
		}
		paths = append(paths, path)
	}
	return paths, nil
}
