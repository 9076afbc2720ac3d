package json

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

type source struct {
	files.SourceKeys
	files.EncodingKey
	Columns   string `key:"columns" help:"Column types, as in: id bigint, paid_at timestamptz. Other columns are inferred; a listed one that the files lack is NULL."`
	Multiline bool   `key:"multiline" inert:"true" help:"Documents may always span lines."`
	Mode      string `key:"mode" inert:"true" oneof:"PERMISSIVE,FAILFAST" help:"Malformed input is always an error."`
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

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	inspect := func(ctx context.Context, list []files.File) ([]files.Part, error) {
		schema, err := s.inspect(ctx, list, read.Declared)
		if err != nil {
			return nil, err
		}
		parts := make([]files.Part, len(list))
		for i, file := range list {
			parts[i] = files.Part{Schema: schema, Read: func(ctx context.Context, columns []int, emit rows.Emit) error {
				return process(ctx, input{file, s.Encoding}, func(p *piece, deliver func(arrow.RecordBatch) error) error {
					return decode(p, schema, columns, env.Zone, deliver)
				}, emit)
			}}
		}
		return parts, nil
	}
	return s.Read(ctx, env, files.Reader{Extensions: []string{".json", ".jsonl", ".ndjson"}, NameFirst: true, Inspect: inspect})
}

// inspect reads all files, since any row may bring a new key.
func (s *source) inspect(ctx context.Context, list []files.File, declared rows.Schema) (rows.Schema, error) {
	listed, err := s.listed()
	if err != nil {
		return nil, err
	}
	all := &shape{}
	for _, file := range list {
		if err := process(ctx, input{file, s.Encoding}, infer, all.absorb); err != nil {
			return nil, err
		}
	}
	switch {
	case len(all.fields) > 0 || len(listed) > 0:
	case all.seen != 0:
		return nil, fmt.Errorf("the objects in %s have no keys to make columns of; name some with the key columns", list[0].Name)
	default:
		return declared, nil
	}
	schema := all.columns()
	for i, column := range schema {
		for _, types := range []rows.Schema{declared, listed} {
			if at := types.Index(column.Name); at >= 0 {
				schema[i].Type = types[at].Type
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
