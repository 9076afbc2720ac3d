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
	Sheet       string       `key:"sheet" alias:"sheetName" help:"The sheet's name, or its position from 0. By default the first sheet that is not hidden."`
	Address     address      `key:"dataAddress" help:"Where the table is: its first cell or its range, after an optional sheet, as in B2, 'My sheet'!B2:F9 or 0!A1. By default it is found below any title."`
	Header      bool         `key:"header" default:"true" help:"The table's first row names the columns. Otherwise they are those of the key columns or of the target table, or _c0, _c1 and so on."`
	InferSchema bool         `key:"inferSchema" default:"true" help:"Find the type of each undeclared column from all its cells. Otherwise it is text."`
	Columns     schemaKey    `key:"columns" help:"Column types, as in: id bigint, price decimal(12,2). Without a header it lists every column, in order."`
	EmptyAsNull bool         `key:"treatEmptyValuesAsNulls" default:"false" help:"Read a cell that holds the empty string as NULL, as a blank cell is."`
	NullValue   []string     `key:"nullValue" help:"Texts and error values that mean NULL, as in: n/a, #N/A."`
	TotalRow    string       `key:"totalRow" default:"fail" oneof:"fail,skip,keep" help:"What to do about a last row of numbers that starts with a word such as Total. skip leaves out every such row."`
	MergedCells string       `key:"mergedCells" default:"fail" oneof:"fail,repeat,once" help:"What to do about merged cells among the data: repeat gives each the value, once leaves all but the first NULL."`
	Password    secret.Value `key:"workbookPassword" help:"The password of an encrypted workbook."`
	ExcerptSize int          `key:"excerptSize" inert:"true" help:"Types are inferred from every row."`
	cells.Keys
}

type schemaKey struct{ rows.Schema }

func (k *schemaKey) UnmarshalText(text []byte) (err error) {
	k.Schema, err = rows.ParseSchema(string(text))
	return err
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
	local, err := s.Style(env.Zone, false)
	if err != nil {
		return nil, err
	}
	return s.Read(ctx, env, files.Reader{
		Extensions: []string{".xlsx", ".xlsm", ".xls", ".xlsb"}, // The last two are refused, not passed over.
		NameFirst:  true,
		Inspect: func(ctx context.Context, chosen []files.File) ([]files.Part, error) {
			tables := make([]*table, len(chosen))
			for i, file := range chosen {
				if tables[i], err = s.inspect(ctx, env, file, local, read.Declared); err != nil {
					return nil, err
				}
			}
			if err := s.decideTypes(env, tables, read.Declared); err != nil {
				return nil, err
			}
			parts := make([]files.Part, len(tables))
			for i, t := range tables {
				parts[i] = files.Part{Schema: t.schema, Read: func(ctx context.Context, columns []int, emit rows.Emit) error {
					return t.locate(t.read(ctx, local, env.Zone, columns, emit))
				}}
			}
			return parts, nil
		},
	})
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

// place is a column of one table.
type place struct {
	*table
	field int
}

// decideTypes gives each name one spelling and one type in all tables.
func (s *source) decideTypes(env *datasource.Env, tables []*table, declared rows.Schema) error {
	var all rows.Schema
	places := map[string][]place{}
	for _, t := range tables {
		for field, column := range t.schema {
			key := strings.ToLower(column.Name)
			if places[key] = append(places[key], place{t, field}); len(places[key]) == 1 {
				all = append(all, column)
			}
		}
	}
	for _, column := range s.Columns.Schema {
		if len(all) > 0 && all.Index(column.Name) < 0 {
			return tables[0].locate(fmt.Errorf("the key columns names %q, but the header has only %s", column.Name, strings.Join(all.Names(), ", ")))
		}
	}
	for _, column := range all {
		shared := places[strings.ToLower(column.Name)]
		inferred, whyText, err := s.infer(shared)
		if i := s.Columns.Index(column.Name); i >= 0 {
			column.Type = s.Columns.Schema[i].Type
		} else if i := declared.Index(column.Name); i >= 0 {
			column.Type = declared[i].Type
		} else if s.InferSchema {
			if column.Type = inferred; err != nil {
				return err
			}
			if whyText != "" {
				env.Log.Warn("a column is read as text, because "+whyText, "file", shared[0].file.Name, "column", column.Name)
			}
		}
		for _, p := range shared {
			p.schema[p.field] = column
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

// infer returns the type that holds every cell of a column. Text counts as a
// number or date only beside typed cells, or where a date pattern asks for it.
// WhyText explains a text column that its user may take for something else.
func (s *source) infer(places []place) (t rows.Type, whyText string, err error) {
	var seen kinds
	var texts, typed []*cells.Evidence
	for _, p := range places {
		seen |= p.kinds[p.field]
		texts, typed = append(texts, p.texts.Column(p.field)), append(typed, p.typed.Column(p.field))
	}
	t, at, err := cells.Unite(slices.Concat(texts, typed))
	// Typed cells must not settle how text is spelt, so the text is united again by itself.
	if _, textAt, textErr := cells.Unite(texts); err == nil && t.Kind != rows.Text {
		at, err = textAt, textErr
	}
	asked := (s.DateFormat != "" || s.TimestampFormat != "") && err == nil && !t.Kind.IsNumber() && t.Kind != rows.Bool
	switch {
	case seen.has(code):
		return rows.Of(rows.Text), "", nil
	case seen.only(text) && !asked && (t.Kind != rows.Text || err != nil):
		return rows.Of(rows.Text), "its numbers or dates are stored as text; the key columns gives it a type", nil //nolint:nilerr // Text is never ambiguous.
	case seen.has(duration) && seen.only(duration):
		return rows.Of(rows.Interval), "", nil
	case err != nil:
		p := places[at%len(places)]
		return t, "", p.locate(p.cellError(p.field, 0, err))
	case seen.has(double) && seen.only(number, double):
		return rows.Of(rows.Float64), "", nil
	case t.Kind == rows.Text && seen.has(number, double, moment):
		return t, "its cells are of several types; if some text means NULL, set nullValue", nil
	default:
		return t, "", nil
	}
}
