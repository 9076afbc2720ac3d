package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// pickup is the source sftp or, without a system, mount.
type pickup struct {
	system       string
	Connection   string      `key:"connectionName" alias:"configPrefix" help:"For sftp: the server, as the settings NAME.sftp.* or the variable ETL_CONN_NAME describe it."`
	SourceDir    keys.Path   `key:"sourceDir" alias:"fileDir" remote:"true" help:"The folder whose files are copied. On a server, by default the connection's."`
	NamePattern  string      `key:"fileNamePattern" default:".*" help:"A regular expression that a file's whole name has to match."`
	Destination  keys.Path   `key:"hdfsDir" alias:"destinationDir" remote:"true" help:"The local or s3:// folder for the copies. Without it they last until the run ends."`
	FilterByTime bool        `key:"filterByTime" default:"true" help:"In a run for a window, take only the files that were last changed within it."`
	Zone         zone        `key:"timeZone" help:"The zone in which filterByTime reads the window's bounds, such as GMT+8 or Asia/Shanghai. By default the job's, and GMT+8 in a workflow= file."`
	Permissions  permissions `key:"tempDestinationDirPermission" default:"rw-rw----" help:"The permissions of local copies."`
	DosToUnix    bool        `key:"dos2unix" default:"false" help:"Remove every carriage return."`
	BreakOnEmpty bool        `key:"breakFollowStepWhenEmpty" default:"true" help:"With no files, skip the later steps; the run succeeds."`
	TempDir      string      `key:"tempDestinationDir" inert:"true" help:"Files wait under etl.tempDir."`
	ReadAll      string      `key:"readAll" inert:"true" help:"filterByTime=false takes all files."`
	files.OnceKeys
}

func (p *pickup) choice() *files.SourceKeys {
	return &files.SourceKeys{FileDir: cmp.Or(p.SourceDir, "."), FileNamePattern: "^(?:" + p.NamePattern + ")$", AllowNoFiles: true, OnceKeys: p.OnceKeys}
}

// Validate implements datasource.Validator.
func (p *pickup) Validate(mode datasource.WriteMode) error {
	if p.system == "" && p.SourceDir == "" {
		return errors.New("no folder is named; set sourceDir")
	}
	return p.choice().Validate(mode)
}

// Open implements datasource.Source.
func (p *pickup) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	origin := files.Origin{Server: server(env, p.system, p.Connection), Label: p.system + " " + p.Connection, NeedsFolder: true}
	if p.FilterByTime && !env.Window.IsZero() {
		origin.Modified = datasource.Window{Start: p.Zone.sameClock(env.Window.Start), End: p.Zone.sameClock(env.Window.End)}
	}
	chosen, err := p.choice().ChooseFrom(ctx, env, origin)
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 && p.BreakOnEmpty {
		return nil, datasource.ErrNoRows
	}
	local, err := prepare(env, chosen, p.convert)
	if err != nil {
		return nil, err
	}
	paths := local
	if p.Destination != "" {
		stores := &files.Stores{Env: env, Permissions: fs.FileMode(p.Permissions)}
		defer stores.Close()
		if paths, err = stores.Copy(ctx, local, p.Destination); err != nil {
			return nil, err
		}
	}
	// An empty list would make a later source fall back on its other keys.
	env.Define(datasource.FilePathsVariable, cmp.Or(files.JoinPaths(paths), filepath.Join(env.Dir, "(no file was copied)")))
	return listCopies(read, local, paths)
}

func (p *pickup) convert(file files.File, path string) (string, error) {
	if !p.DosToUnix {
		return path, os.Symlink(file.Path, path)
	}
	if files.Compressed(path) {
		return "", errors.New("dos2unix would damage a compressed file; copy it in a step of its own")
	}
	content, err := os.Open(file.Path)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return path, writeFile(path, withoutReturns{content})
}

type withoutReturns struct{ from io.Reader }

func (w withoutReturns) Read(p []byte) (int, error) {
	n, err := w.from.Read(p)
	return len(slices.DeleteFunc(p[:n], func(c byte) bool { return c == '\r' })), err
}

// zone is a time zone, or none.
type zone struct{ location *time.Location }

var zoneOffset = lazy.Regexp(`^(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?([0-5]\d))?$`)

// UnmarshalText reads a name, or an offset as Java does: GMT+8 is east of Greenwich.
func (z *zone) UnmarshalText(text []byte) (err error) {
	if match := zoneOffset().FindStringSubmatch(string(text)); match != nil {
		hours, _ := strconv.Atoi(match[1] + match[2])
		minutes, _ := strconv.Atoi(match[1] + cmp.Or(match[3], "0"))
		z.location = time.FixedZone(string(text), hours*3600+minutes*60)
	} else if z.location, err = time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf("%q is no zone; write it like Asia/Shanghai or GMT+8", text)
	}
	return nil
}

// sameClock returns when the zone's clocks show what t's do.
func (z zone) sameClock(t time.Time) time.Time {
	if z.location == nil {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), z.location)
}

type permissions fs.FileMode

var permissionLetters = lazy.Regexp(`^([r-][w-][x-]){3}$`)

// UnmarshalText reads them as ls writes them.
func (p *permissions) UnmarshalText(text []byte) error {
	if !permissionLetters().Match(text) {
		return fmt.Errorf("%q is not like rw-rw----", text)
	}
	*p = 0
	for _, letter := range text {
		if *p <<= 1; letter != '-' {
			*p |= 1
		}
	}
	return nil
}
