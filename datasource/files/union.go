package files

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
)

// unite returns the columns of all files in the order of their first appearance.
func unite(files []File, schemas []rows.Schema) (rows.Schema, error) {
	type origin struct{ column, file int }
	var all rows.Schema
	origins := map[string]origin{}
	for i, schema := range schemas {
		if err := schema.Distinct(); err != nil {
			return nil, fmt.Errorf("%s: %w", files[i].Name, err)
		}
		for _, column := range schema {
			first, known := origins[column.Name]
			if !known {
				origins[column.Name] = origin{len(all), i}
				all = append(all, column)
			} else if have := all[first.column].Type; !have.Equal(column.Type) {
				return nil, fmt.Errorf("column %q is %s in %s but %s in %s; declare its type, or read the files in separate steps",
					column.Name, have, files[first.file].Name, column.Type, files[i].Name)
			}
		}
	}
	return all, nil
}

// union is the rows of several files, one file after the other.
type union struct {
	rows.Stream
	ctx       context.Context //nolint:containedctx // A rescan ends with the stream that it repeats.
	zone      *time.Location
	schema    rows.Schema
	parts     []Part
	constants []Constant
	// from and to bound the parts that are read.
	from, to int
}

func (u *union) addConstants(nameFirst bool) {
	for _, constant := range u.constants {
		if nameFirst && constant.Column.Name == fileNameColumn {
			u.schema = slices.Insert(u.schema, 0, constant.Column)
		} else {
			u.schema = append(u.schema, constant.Column)
		}
	}
}

func (u *union) Rescan(columns []int) (rows.Stream, error) {
	return u.scan(u.schema.Select(columns)), nil
}

func (u *union) scan(schema rows.Schema) rows.Stream {
	return rows.Generate(u.ctx, schema, func(ctx context.Context, emit rows.Emit) error {
		layout := schema.Arrow()
		for i := u.from; i < u.to; i++ {
			part := u.parts[i]
			if len(part.Schema) == 0 {
				continue
			}
			columns, fills := u.plan(i, schema)
			err := part.Read(ctx, columns, func(batch arrow.RecordBatch) (err error) {
				arrays := make([]arrow.Array, len(fills))
				for c, fill := range fills {
					if arrays[c], err = fill(batch); err != nil {
						return fmt.Errorf("column %q: %w", schema[c].Name, err)
					}
				}
				return emit(array.NewRecordBatch(layout, arrays, batch.NumRows()))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}, nil)
}

// fill makes one column of the result for a batch that was read.
type fill func(arrow.RecordBatch) (arrow.Array, error)

// plan returns the columns to read from a file, and how each of wanted comes of them.
func (u *union) plan(file int, wanted rows.Schema) (read []int, fills []fill) {
	own := make(map[string]int, len(u.parts[file].Schema))
	for i, column := range u.parts[file].Schema {
		own[column.Name] = i
	}
	for _, column := range wanted {
		if i, ok := own[column.Name]; ok {
			position := len(read)
			read = append(read, i)
			fills = append(fills, func(batch arrow.RecordBatch) (arrow.Array, error) { return batch.Column(position), nil })
			continue
		}
		var text *string
		if i := slices.IndexFunc(u.constants, func(c Constant) bool { return c.Column.Name == column.Name }); i >= 0 {
			text = u.constants[i].Values[file]
		}
		fills = append(fills, u.repeat(column.Type, text))
	}
	if read == nil {
		read = []int{0} // for the number of rows
	}
	return read, fills
}

// repeat fills a column with one value, or with NULL if text is nil.
func (u *union) repeat(t rows.Type, text *string) fill {
	var parse rows.Parser
	var value []byte
	if text != nil {
		parse, value = rows.NewParser(t, u.zone), []byte(*text)
	}
	var longest arrow.Array
	return func(batch arrow.RecordBatch) (arrow.Array, error) {
		if longest == nil || int64(longest.Len()) < batch.NumRows() {
			builder := rows.NewBuilder(t)
			for range batch.NumRows() {
				if text == nil {
					builder.Null()
				} else if err := parse(builder, value); err != nil {
					return nil, err
				}
			}
			longest = builder.Finish()
		}
		return array.NewSlice(longest, 0, batch.NumRows()), nil
	}
}
