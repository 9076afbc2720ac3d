package csv

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

const (
	findHeader = -1 // skipRows is not set

	failTotal = "fail"
	skipTotal = "skip"
)

type source struct {
	files.SourceKeys
	files.EncodingKey
	Header      bool          `key:"header" uniform:"true" default:"true" help:"The first row, below any title, names the columns. Otherwise they are those of the key columns or of the target table, or _c0, _c1 and so on."`
	InferSchema bool          `key:"inferSchema" uniform:"true" default:"true" help:"Find the type of each undeclared column from all its values. Otherwise it is text."`
	SparkTypes  bool          `key:"sparkTypes" uniform:"true" default:"false" help:"Infer the types that Spark does: 0.10 is a double, 007 is 7, a date is text and \"\" is NULL. On in workflow= files."`
	Columns     cells.Columns `key:"columns" uniform:"true" help:"Column types, as in: id bigint, price decimal(12,2). Without a header it lists every column, in order."`
	Sep         string        `key:"sep" alias:"delimiter,separator" help:"What separates fields: one or more characters, with \\t for a tab. By default a comma, semicolon, tab or bar, whichever the file uses."`
	Quote       string        `key:"quote" default:"\"" help:"The character around a value that holds separators or line breaks, or none."`
	Escape      string        `key:"escape" help:"The character before a quote inside quotes, such as a backslash. A doubled quote is always read."`
	NullValue   string        `key:"nullValue" help:"Text that means NULL when it has no quotes, as an empty field does."`
	SkipRows    int           `key:"skipRows" help:"The number of lines above the table. By default a title above the header is recognised and skipped."`
	EmptyRows   string        `key:"emptyRows" default:"auto" oneof:"auto,keep,skip" help:"Whether a row of bare separators is kept as a row of NULLs or skipped. auto skips it where the file shows signs of a spreadsheet, and fails otherwise."`
	TotalRow    string        `key:"totalRow" default:"fail" oneof:"fail,skip,keep" help:"What to do about a last row of numbers that starts with a word such as Total. skip leaves out every such row."`
	TrimLeft    bool          `key:"ignoreLeadingWhiteSpace" default:"false" help:"Drop spaces and tabs before each value, outside its quotes."`
	TrimRight   bool          `key:"ignoreTrailingWhiteSpace" default:"false" help:"Drop spaces and tabs after each value, outside its quotes."`
	MultiLine   bool          `key:"multiLine" inert:"true" help:"Line breaks inside quotes are always read."`
	cells.Keys

	chunkBytes int
}

func (s *source) dialect() (dialect, error) {
	d, err := newDialect(s.Sep, s.Quote, s.Escape, s.NullValue)
	d.trimLeft, d.trimRight = s.TrimLeft, s.TrimRight
	return d, err
}

// Validate implements datasource.Validator.
func (s *source) Validate(mode datasource.WriteMode) error {
	if _, err := s.dialect(); err != nil {
		return err
	}
	if _, err := s.Style(time.UTC, true); err != nil {
		return err
	}
	return s.SourceKeys.Validate(mode)
}

// Shape implements datasource.Shaper. A header, or a folder named column=value, would bring further columns.
func (s *source) Shape() rows.Schema {
	folder, file := path.Split(string(s.FilePath))
	if s.Header || s.Columns.Schema == nil || len(s.FilePaths) > 0 || s.TimeRegex != "" || strings.ContainsAny(folder, "=*?[{") || path.Ext(file) == "" {
		return nil
	} else if s.IncludeFileName {
		return append(slices.Clone(s.Columns.Schema), rows.Column{Name: "file_name"})
	}
	return s.Columns.Schema
}

// Open implements datasource.Source.
func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	return s.Read(ctx, env, s.reader(env, []*source{s}, read))
}

// OpenAll implements datasource.Uniter.
func (s *source) OpenAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, read datasource.Read) (datasource.Passes, error) {
	return s.ReadAll(ctx, env, loop, s.reader(env, datasource.SourcesOf[*source](loop), read))
}

func (s *source) reader(env *datasource.Env, passes []*source, read datasource.Read) files.Reader {
	return files.Reader{
		Extensions: []string{".csv", ".tsv", ".tab", ".txt"},
		Inspect: func(ctx context.Context, chosen []files.File) ([]files.Part, error) {
			return s.parts(ctx, env, passes, chosen, read.Declared)
		},
	}
}

func (s *source) parts(ctx context.Context, env *datasource.Env, passes []*source, chosen []files.File, declared rows.Schema) ([]files.Part, error) {
	positional := declared
	if len(s.Columns.Schema) > 0 {
		positional = s.Columns.Schema
	}
	set := make(tables, len(chosen))
	for i, file := range chosen {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		t, err := passes[file.Pass].inspect(file, env.Zone, positional)
		if err != nil {
			return nil, err
		}
		for _, title := range t.titles {
			env.Log.Info("skipped a row above the header", "file", file.Name, "line", title.Line,
				"text", fmt.Sprintf("%.80s", strings.TrimSpace(strings.Join(title.Cells, " "))))
		}
		if set[i] = t; len(t.schema) == 0 && !s.Header {
			t.name(s.Columns.Names())
		}
	}
	surveys, err := s.decideTypes(ctx, env.Log, set, declared)
	if err != nil {
		return nil, err
	}
	parts := make([]files.Part, len(set))
	for i, t := range set {
		parts[i] = t.part(env.Log, func() (*cells.Survey, error) { return surveys(i) })
		parts[i].Lines = func() *files.Lines { return t.lines(s.Header, passes[t.file.Pass].Keys) }
	}
	return parts, nil
}

// decideTypes gives every column its type, and returns the way to a file's
// evidence. That of declared columns is gathered only if a value needs it.
func (s *source) decideTypes(ctx context.Context, log *slog.Logger, set tables, declared rows.Schema) (func(file int) (*cells.Survey, error), error) {
	schemas := make([]rows.Schema, len(set))
	for i, t := range set {
		schemas[i] = t.schema
	}
	shared, err := s.Columns.Match(schemas, declared)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", set[0].file.Name, err)
	}
	gather := sync.OnceValues(func() ([]*cells.Survey, error) {
		surveys, err := set.survey(ctx)
		for _, column := range shared {
			if err == nil {
				_, _, _ = cells.Unite(evidenceOf(column, surveys)) // A declared column's parser reports any doubt.
			}
		}
		return surveys, err
	})
	for _, column := range shared {
		if column.Stated || !s.InferSchema {
			continue
		}
		surveys, err := gather()
		if err != nil {
			return nil, err
		}
		if err := set.infer(column, surveys, log); err != nil {
			return nil, err
		}
	}
	return func(file int) (*cells.Survey, error) {
		surveys, err := gather()
		if err != nil {
			return nil, err
		}
		return surveys[file], nil
	}, nil
}

func (t *table) part(log *slog.Logger, survey func() (*cells.Survey, error)) files.Part {
	var logged sync.Once
	return files.Part{Schema: slices.Clone(t.schema), Read: func(ctx context.Context, columns []int, emit rows.Emit) error {
		skipped, err := t.scan(ctx, func() worker { return t.newConverter(columns, emit, survey) })
		if skipped > 0 {
			logged.Do(func() {
				log.Info("skipped a spreadsheet's empty rows; emptyRows=keep reads them as NULLs", "file", t.file.Name, "rows", skipped)
			})
		}
		return err
	}}
}
