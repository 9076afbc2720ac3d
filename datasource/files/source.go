// Package files holds what the file formats share: choosing, decompressing,
// decoding and uniting the files of a source, and staging, partitioning and
// publishing those of a target. A format supplies a Reader and a Writer.
package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// SourceKeys are the keys of every file source. A format embeds them, and
// calls Validate from its own if it has one.
type SourceKeys struct {
	FilePath        keys.Path   `key:"filePath" remote:"true" help:"A file, a folder, or a pattern with *, ?, [a-z] and ** for any depth of folders. It may start with s3://."`
	FilePaths       []keys.Path `key:"filePaths" remote:"true" help:"Several files, folders or patterns, read in this order."`
	FileDir         keys.Path   `key:"fileDir" remote:"true" help:"A folder whose files are read, without those in its subfolders."`
	FileNamePattern string      `key:"fileNamePattern" help:"With fileDir or filePath: a regular expression that some part of a file's name has to match."`
	AllowNoFiles    bool        `key:"allowNoFiles" default:"false" help:"Finding no file, or only empty ones, gives no result instead of an error."`
	IncludeFileName bool        `key:"includeFileName" uniform:"true" default:"false" help:"Add the column file_name, with the name of each row's file."`
	TimeRegex       string      `key:"parseTimeFromFileNameRegex" uniform:"true" help:"A regular expression whose first group finds a date in each file's name. Adds a column with that day's midnight."`
	TimePattern     string      `key:"parseTimeFormatPattern" uniform:"true" help:"How the date in the file's name is written, such as yyyyMMdd."`
	TimeColumn      string      `key:"parseTimeColumnName" uniform:"true" default:"parsedTime" help:"The name of the column for the date in the file's name."`
	ConnectionName  string      `key:"connectionName" help:"The S3 connection for s3:// paths. By default the settings s3.*, and then AWS's variables and files."`
	ConfigPrefix    string      `key:"configPrefix" help:"Takes fileDir from the setting PREFIX.hdfs.dir."`
	OnceKeys
}

// OnceKeys are the keys by which a source loads each file only once.
type OnceKeys struct {
	DeleteSource bool   `key:"deleteSource" default:"false" help:"Delete the files once the whole run has succeeded."`
	SkipLoaded   bool   `key:"skipLoadedFiles" default:"false" help:"Leave out the files that this step has read in a successful run, by their paths."`
	OnlyOneName  string `key:"onlyOneName" oneof:"true,false" help:"SharpETL's key: false means skipLoadedFiles=true."`
}

// Reader is a format's part in reading.
type Reader struct {
	// Extensions, such as ".csv", tell the format's files from others in a
	// folder. A compression suffix may follow them.
	Extensions []string
	// NameFirst puts the column file_name first instead of last.
	NameFirst bool
	// Inspect returns one Part for each of the files, of which there is at least
	// one. Types are decided over all files: a name has one type in all parts.
	// Its errors name the file.
	Inspect func(ctx context.Context, files []File) ([]Part, error)
}

// Part is the rows of one file.
type Part struct {
	// Schema is the columns that this file has: none if it is empty, and then
	// Read is not called. Other files' columns are NULL in its rows.
	Schema rows.Schema
	// Read emits the file's rows in order, with the columns at these positions
	// of Schema: at least one, none twice, in any order. It may be called again
	// and concurrently. Its errors name the file.
	Read func(ctx context.Context, columns []int, emit rows.Emit) error
	// Lines, if set, returns how a Spark cluster can read the file, or nil.
	Lines func() *Lines
}

// Validate checks the rules that span the keys.
func (k *SourceKeys) Validate(datasource.WriteMode) error {
	if k.paths()[0] == "" && k.ConfigPrefix == "" {
		return errors.New("no file is named; set filePath, filePaths or fileDir")
	}
	if _, err := k.namePattern(); err != nil {
		return err
	}
	_, err := k.nameDate()
	return err
}

// Inspect implements datasource.Inspector. It fills in FileDir from ConfigPrefix.
func (k *SourceKeys) Inspect(env *datasource.Env) (err error) {
	if len(k.FilePaths) == 0 && k.FileDir == "" {
		k.FileDir, err = DefaultFolder(env, k.ConfigPrefix)
	}
	return err
}

// DefaultFolder returns the folder that the project's settings give a configPrefix, if any.
func DefaultFolder(env *datasource.Env, prefix string) (keys.Path, error) {
	if prefix == "" {
		return "", nil
	}
	value, _, err := env.Settings.Get(prefix + ".hdfs.dir")
	folder := strings.TrimSpace(value.Reveal())
	if refusal := keys.CheckPaths(folder, true); refusal != nil {
		return "", fmt.Errorf("%s.hdfs.dir: %w", prefix, refusal)
	}
	return keys.Path(folder), err
}

// Read chooses the files and returns their rows, united by column name, as a
// rows.Rescanner. With AllowNoFiles, and no file or only empty ones, the schema is empty.
func (k *SourceKeys) Read(ctx context.Context, env *datasource.Env, format Reader) (rows.Stream, error) {
	chosen, err := k.Choose(ctx, env, format.Extensions)
	if err != nil {
		return nil, err
	}
	passes, err := k.read(ctx, env, chosen, format)
	if err != nil {
		return nil, err
	}
	return passes(0, 1)
}

// NoResult is the passes of a read that has found no columns, and may.
func NoResult(_, _ int) (rows.Stream, error) { return rows.FromBatches(nil), nil }

func (k *SourceKeys) read(ctx context.Context, env *datasource.Env, chosen []File, format Reader) (datasource.Passes, error) {
	if len(chosen) == 0 {
		return NoResult, nil
	}
	parts, err := format.Inspect(ctx, chosen)
	if err != nil {
		return nil, err
	}
	schemas := make([]rows.Schema, len(parts))
	for i, part := range parts {
		schemas[i] = part.Schema
	}
	all := &union{ctx: ctx, zone: env.Zone, parts: parts}
	if all.schema, err = unite(chosen, schemas); err != nil {
		return nil, err
	}
	if len(all.schema) == 0 && k.AllowNoFiles {
		return NoResult, nil
	} else if len(all.schema) == 0 {
		// No result would leave an old target standing, as if it were the new one.
		return nil, fmt.Errorf("%s is empty, so there are no columns to read; declare them, or set allowNoFiles=true to skip the step", chosen[0].Name)
	}
	if all.constants, err = k.Constants(chosen, schemas); err != nil {
		return nil, err
	}
	all.addConstants(format.NameFirst)
	return func(first, end int) (rows.Stream, error) {
		some := *all
		some.from, some.to = Span(chosen, first, end)
		some.Stream = some.scan(some.schema)
		if some.to-some.from != len(chosen) { // The passes of a loop are united here.
			return &some, nil
		}
		return Movable(env, &some, chosen, func(ctx context.Context, on sql.Cluster) (rows.Stream, error) {
			return some.scanOn(ctx, env, on, chosen)
		}), nil
	}, nil
}
