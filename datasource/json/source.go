package json

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

type source struct {
	files.SourceKeys
	files.EncodingKey
	Columns    string `key:"columns" uniform:"true" help:"Column types, as in: id bigint, paid_at timestamptz. Other columns are inferred; a listed one that the files lack is NULL."`
	SparkTypes bool   `key:"sparkTypes" uniform:"true" default:"false" help:"Infer as Spark does: a number with a fraction is a double, and columns and fields are sorted by name. On in workflow= files."`
	Multiline  bool   `key:"multiline" inert:"true" help:"Documents may always span lines."`
	Mode       string `key:"mode" inert:"true" oneof:"PERMISSIVE,FAILFAST" help:"Malformed input is always an error."`
}

func (s *source) Validate(mode datasource.WriteMode) error {
	if _, err := s.listed(); err != nil {
		return err
	}
	return s.SourceKeys.Validate(mode)
}

func (s *source) listed() (rows.Schema, error) {
	if s.Columns == "" {
		return nil, nil
	}
	schema, err := rows.ParseSchema(s.Columns)
	if err != nil {
		return nil, fmt.Errorf("columns: %w", err)
	}
	return schema, nil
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
	inspect := func(ctx context.Context, list []files.File) ([]files.Part, error) {
		listed, err := s.listed()
		if err != nil {
			return nil, err
		}
		texts := make([]Text, len(list))
		for i, file := range list {
			texts[i] = textOf(file, passes[file.Pass].Encoding)
		}
		schema, err := inferColumns(ctx, texts, read, listed, s.SparkTypes)
		if err != nil {
			return nil, err
		}
		parts := make([]files.Part, len(list))
		for i, text := range texts {
			parts[i] = files.Part{Schema: schema, Read: func(ctx context.Context, columns []int, emit rows.Emit) error {
				return text.Decode(ctx, schema, columns, env.Zone, emit)
			}}
			if list[i].IsPlainText(passes[list[i].Pass].Encoding) {
				parts[i].Lines = func() *files.Lines { return linesOf(schema) }
			}
		}
		return parts, nil
	}
	return files.Reader{Extensions: []string{".json", ".jsonl", ".ndjson"}, NameFirst: true, Inspect: inspect}
}

// Infer reads all texts, since any row may bring a new key, and returns their columns.
// Listed types beat declared ones, which beat those that it finds. With no rows it returns either.
func Infer(ctx context.Context, texts []Text, read datasource.Read, listed rows.Schema) (rows.Schema, error) {
	return inferColumns(ctx, texts, read, listed, false)
}

func inferColumns(ctx context.Context, texts []Text, read datasource.Read, listed rows.Schema, likeSpark bool) (rows.Schema, error) {
	all := &shape{}
	for _, text := range texts {
		if err := process(ctx, text, infer, all.absorb); err != nil {
			return nil, err
		}
	}
	switch {
	case len(all.fields) > 0 || len(listed) > 0:
	case all.seen != 0:
		return nil, fmt.Errorf("the objects in %s have no keys to make columns of; name some with the key columns", texts[0].Name)
	default:
		return read.Declared, nil
	}
	if likeSpark {
		all.inferAsSpark()
	}
	schema := all.columns()
	for i, column := range schema {
		if read.NoStructs && column.Type.Contains(rows.Struct) {
			schema[i].Type = rows.Of(rows.JSON)
		}
		for _, types := range []rows.Schema{read.Declared, listed} {
			if at := types.Index(column.Name); at >= 0 {
				schema[i] = rows.Column{Name: column.Name, Type: types[at].Type}
			}
		}
	}
	for _, column := range listed {
		if !slices.ContainsFunc(schema, func(c rows.Column) bool { return strings.EqualFold(c.Name, column.Name) }) {
			schema = append(schema, column)
		}
	}
	return schema, nil
}
