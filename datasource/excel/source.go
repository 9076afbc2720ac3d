package excel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
)

const (
	failTotal, skipTotal     = "fail", "skip"
	failMerged, repeatMerged = "fail", "repeat"
)

type source struct {
	files.SourceKeys
	Sheet       string        `key:"sheet" alias:"sheetName" help:"The sheet's name, or its position from 0. By default the first sheet that is not hidden."`
	Address     address       `key:"dataAddress" help:"Where the table is: its first cell or its range, after an optional sheet, as in B2, 'My sheet'!B2:F9 or 0!A1. By default it is found below any title."`
	Header      bool          `key:"header" uniform:"true" default:"true" help:"The table's first row names the columns. Otherwise they are those of the key columns or of the target table, or _c0, _c1 and so on."`
	InferSchema bool          `key:"inferSchema" uniform:"true" default:"true" help:"Find the type of each undeclared column from all its cells. Otherwise it is text."`
	Columns     cells.Columns `key:"columns" uniform:"true" help:"Column types, as in: id bigint, price decimal(12,2). Without a header it lists every column, in order."`
	EmptyAsNull bool          `key:"treatEmptyValuesAsNulls" default:"false" help:"Read a cell that holds the empty string as NULL, as a blank cell is."`
	NullValue   []string      `key:"nullValue" help:"Texts and error values that mean NULL, as in: n/a, #N/A."`
	TotalRow    string        `key:"totalRow" default:"fail" oneof:"fail,skip,keep" help:"What to do about a last row of numbers that starts with a word such as Total. skip leaves out every such row."`
	MergedCells string        `key:"mergedCells" default:"fail" oneof:"fail,repeat,once" help:"What to do about merged cells among the data: repeat gives each the value, once leaves all but the first NULL."`
	Password    secret.Value  `key:"workbookPassword" help:"The password of an encrypted workbook."`
	ExcerptSize int           `key:"excerptSize" inert:"true" help:"Types are inferred from every row."`
	cells.Keys
}

// placed reports whether the job says where the table starts.
func (s *source) placed() bool { return s.Address.area != area{} }

// Validate implements datasource.Validator.
func (s *source) Validate(mode datasource.WriteMode) error {
	if s.Sheet != "" && s.Address.sheet != "" && !strings.EqualFold(s.Sheet, s.Address.sheet) {
		return errors.New("sheet and dataAddress name different sheets; keep one")
	}
	if _, err := s.Style(time.UTC, false); err != nil {
		return err
	}
	return s.SourceKeys.Validate(mode)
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
		Extensions: []string{".xlsx", ".xlsm", ".xls", ".xlsb"}, // The last two are refused, not passed over.
		NameFirst:  true,
		Inspect: func(ctx context.Context, chosen []files.File) (_ []files.Part, err error) {
			tables, styles := make([]*table, len(chosen)), make([]*cells.Style, len(chosen))
			for i, file := range chosen {
				if styles[i], err = passes[file.Pass].Style(env.Zone, false); err != nil {
					return nil, err
				}
				if tables[i], err = passes[file.Pass].inspect(ctx, env, file, styles[i], read.Declared); err != nil {
					return nil, err
				}
			}
			if err := s.decideTypes(env, tables, read.Declared); err != nil {
				return nil, err
			}
			parts := make([]files.Part, len(tables))
			for i, t := range tables {
				parts[i] = files.Part{Schema: t.schema, Read: func(ctx context.Context, columns []int, emit rows.Emit) error {
					return t.locate(t.read(ctx, styles[i], env.Zone, columns, emit))
				}}
			}
			return parts, nil
		},
	}
}

func (s *source) inspect(ctx context.Context, env *datasource.Env, file files.File, local *cells.Style, declared rows.Schema) (*table, error) {
	book, err := openWorkbook(file, s.Password)
	if errors.Is(err, errEncrypted) {
		err = fmt.Errorf("%w; set workbookPassword", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	defer book.Close()
	t, wanted := &table{source: s, file: file, asked: cmp.Or(s.Address.area, wholeSheet)}, cmp.Or(s.Sheet, s.Address.sheet)
	if t.sheet, err = book.choose(wanted); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	if len(s.Columns.Schema) > 0 {
		declared = s.Columns.Schema
	}
	if err := t.findColumns(ctx, book, declared); err != nil {
		return nil, t.locate(err)
	}
	switch unchosen := wanted == "" && len(book.sheets) > 1; {
	case len(t.schema) == 0 && unchosen:
		return nil, t.locate(fmt.Errorf("it is empty; set sheet to one of %q", book.sheetNames()))
	case len(t.schema) == 0:
		return t, nil
	case unchosen && len(t.schema) == 1 && !s.placed() && t.hasWiderSibling(ctx, book):
		return nil, t.locate(fmt.Errorf("it has one column, as a cover or notes do, and another sheet has a table; set sheet to one of %q", book.sheetNames()))
	case unchosen:
		env.Log.Info("reading one of several sheets; the key sheet chooses another", "file", file.Name, "sheet", t.sheet.name, "sheets", book.sheetNames())
	}
	for _, title := range t.titles {
		env.Log.Info("skipped a row above the header", "file", file.Name, "row", title.Line,
			"text", fmt.Sprintf("%.80s", strings.TrimSpace(strings.Join(title.Cells, " "))))
	}
	canonical, err := new(cells.Keys).Style(env.Zone, true)
	if err != nil {
		return nil, err
	}
	return t, t.locate(t.survey(ctx, book, canonical, local))
}

func (t *table) hasWiderSibling(ctx context.Context, book *workbook) bool {
	return slices.ContainsFunc(book.sheets, func(other sheet) bool {
		sibling := &table{source: t.source, sheet: other, asked: t.asked}
		return !other.hidden && sibling.findColumns(ctx, book, nil) == nil && len(sibling.schema) > len(t.schema)
	})
}

// decideTypes gives each name one spelling and one type in all tables.
func (s *source) decideTypes(env *datasource.Env, tables []*table, declared rows.Schema) error {
	schemas := make([]rows.Schema, len(tables))
	for i, t := range tables {
		schemas[i] = t.schema
	}
	shared, err := s.Columns.Match(schemas, declared)
	if err != nil {
		return tables[0].locate(err)
	}
	for _, column := range shared {
		// A declared column's parser also needs the evidence of all files.
		inferred, evidence, warning, err := infer(tables, column.Places)
		if column.Stated || !s.InferSchema {
			continue
		}
		if err != nil {
			return err
		}
		column.Infer(inferred, evidence)
		if warning != "" {
			env.Log.Warn("a column is read as text, because "+warning, "file", tables[column.Places[0].File].file.Name, "column", column.Name)
		}
	}
	return nil
}

// kinds is a set of kinds of cell.
type kinds uint16

func (set kinds) has(some ...kind) bool {
	return slices.ContainsFunc(some, func(k kind) bool { return set&(1<<k) != 0 })
}

func (set kinds) only(these ...kind) bool {
	for _, k := range these {
		set &^= 1 << k
	}
	return set == 0
}

// infer returns the type that holds every cell of a column, whether it is typed
// or spelt as text. WhyText explains a text column that its user may take for something else.
func infer(tables []*table, places []cells.Place) (t rows.Type, evidence []*cells.Evidence, whyText string, err error) {
	var seen kinds
	var texts, typed []*cells.Evidence
	for _, p := range places {
		in := tables[p.File]
		seen |= in.kinds[p.Field]
		texts, typed = append(texts, in.texts.Column(p.Field)), append(typed, in.typed.Column(p.Field))
	}
	evidence = slices.Concat(texts, typed)
	t, at, err := cells.Unite(evidence)
	// Typed cells must not settle how text is spelt, so the text is united again by itself.
	if _, textAt, textErr := cells.Unite(texts); err == nil && t.Kind != rows.Text {
		at, err = textAt, textErr
	}
	switch {
	case seen.has(code):
		t = rows.Of(rows.Text)
	case seen.has(duration) && seen.only(duration):
		t = rows.Of(rows.Interval)
	case err != nil:
		p := places[at%len(places)]
		return t, nil, "", tables[p.File].locate(tables[p.File].cellError(p.Field, 0, err))
	case seen.has(double) && seen.only(number, double):
		t = rows.Of(rows.Float64)
	case t.Kind == rows.Text && seen.has(number, double, moment):
		whyText = "its cells are of several types; if some text means NULL, set nullValue"
	default:
		for _, e := range texts {
			if stray, _, found := e.Stray(); found {
				whyText = fmt.Sprintf("of values such as %q; set nullValue if it means NULL, or else convert the column in SQL", stray)
			}
		}
	}
	return t, evidence, whyText, nil
}
