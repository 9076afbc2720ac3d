package text

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// stampColumns is how many of a target table's last columns tell where a row came from.
const stampColumns = 3

// ReadKeys are the keys of a source.
type ReadKeys struct {
	Keys
	Columns  cells.Columns `key:"columns" uniform:"true" help:"The fields in order, as in: id bigint, note text. By default the target table's columns but the last three, or else _c0, _c1 and so on."`
	Strict   bool          `key:"strictColumnNum" default:"false" help:"A line with more fields than there are columns is bad. Otherwise the rest is cut."`
	BadLines string        `key:"badLines" default:"fail" oneof:"fail,skip" help:"What to do about a line with the wrong number of fields. skip counts them in the log."`
}

// Reader returns the format for a source. Declared are the target's columns, if it has any.
func (k *ReadKeys) Reader(env *datasource.Env, declared rows.Schema) files.Reader {
	return files.Reader{Inspect: func(_ context.Context, chosen []files.File) (parts []files.Part, err error) {
		schema, stamped := k.Columns.Schema, false
		switch {
		case len(schema) > 0:
		case len(declared) > stampColumns:
			schema, stamped = declared, true
		case len(declared) > 0:
			return nil, errors.New("the target table's last three columns get the job ID, the file's name and the window's end, which leaves none for the fields; list those in the key columns")
		default:
			if schema, err = k.numberedColumns(chosen); err != nil {
				return nil, err
			}
		}
		for _, file := range chosen {
			p := &part{ReadKeys: k, env: env, file: file, schema: schema}
			if stamped {
				p.stamps = [][]byte{[]byte(env.Run.ID), []byte(filepath.Base(file.Path)), nil}
				if !env.Window.IsZero() {
					p.stamps[2] = []byte(env.Window.End.Format(time.DateTime))
				}
			}
			if fields := len(schema) - len(p.stamps); len(k.Widths) > 0 && len(k.Widths) < fields {
				return nil, fmt.Errorf("fieldLengthConfig has %d widths, but there are %d columns to fill", len(k.Widths), fields)
			}
			parts = append(parts, files.Part{Schema: slices.Clone(schema), Read: p.read})
		}
		return parts, nil
	}}
}

var errEnough = errors.New("enough")

// numberedColumns has a text column for each width, or for each field of the first line.
func (k *ReadKeys) numberedColumns(chosen []files.File) (schema rows.Schema, _ error) {
	count := len(k.Widths)
	for i := 0; count == 0 && i < len(chosen); i++ {
		err := k.scan(chosen[i], func(fields [][]byte) error {
			count = len(fields)
			return errEnough
		})
		if err != nil && !errors.Is(err, errEnough) {
			return nil, err
		}
	}
	for i := range count {
		schema = append(schema, rows.Column{Name: "_c" + strconv.Itoa(i)})
	}
	return schema, nil
}

// scan visits the fields of each line that is not empty, and adds the place to errors.
func (k *Keys) scan(file files.File, visit func(fields [][]byte) error) error {
	l, err := k.layout()
	if err != nil {
		return err
	}
	content, err := file.CompressedAs(k.Codec).OpenText(k.Encoding)
	if err != nil {
		return err
	}
	defer content.Close()
	lines := bufio.NewScanner(content)
	lines.Buffer(make([]byte, 256<<10), maxLine)
	var fields [][]byte
	number := 1
	for ; lines.Scan() && lines.Err() == nil; number++ {
		switch line := lines.Bytes(); {
		case len(line) == 0:
		case !utf8.Valid(line):
			err = errors.New("the bytes here are not valid UTF-8; set encoding to the one that the file was saved in")
		case bytes.IndexByte(line, '\r') >= 0:
			err = errors.New("a carriage return stands inside the line; lines have to end in LF or CRLF")
		default:
			if fields, err = l.split(fields[:0], line); err == nil {
				err = visit(fields)
			}
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", file.Name, number, err)
		}
	}
	if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s, line %d: the line has over %d MB", file.Name, number, maxLine>>20)
	} else if err != nil {
		return fmt.Errorf("%s, from line %d: %w", file.Name, number, err)
	}
	return nil
}

// part is one file's rows.
type part struct {
	*ReadKeys
	env    *datasource.Env
	file   files.File
	schema rows.Schema
	// stamps are the values of the last columns.
	stamps [][]byte
}

func (p *part) read(ctx context.Context, columns []int, emit rows.Emit) error {
	schema := p.schema.Select(columns)
	batch, parsers := rows.NewBatch(schema), make([]rows.Parser, len(schema))
	for i, column := range schema {
		parsers[i] = rows.NewParser(column.Type, p.env.Zone)
	}
	wanted := len(p.schema) - len(p.stamps)
	whole := max(wanted, len(p.Widths))
	// Columns that only the first line has told could otherwise lose a longer line's fields.
	strict := p.Strict || p.stamps == nil && len(p.Columns.Schema) == 0 && len(p.Widths) == 0
	var count, size, skipped int
	var stop error // from emit, and so not about a line
	err := p.scan(p.file, func(fields [][]byte) error {
		if len(fields) < whole || strict && len(fields) > whole {
			if skipped++; p.BadLines == "skip" {
				return context.Cause(ctx)
			}
			return fmt.Errorf("it has %d fields, and not %d; badLines=skip leaves such lines out", len(fields), whole)
		}
		fields = append(fields[:wanted], p.stamps...)
		for i, column := range columns {
			if size += len(fields[column]); len(fields[column]) == 0 {
				batch.Columns[i].Null()
			} else if err := parsers[i](batch.Columns[i], fields[column]); err != nil {
				return fmt.Errorf("column %q: %w", schema[i].Name, err)
			}
		}
		if count++; count == rows.BatchRows || size > 16<<20 {
			stop, count, size = emit(batch.Finish(count)), 0, 0
		}
		return stop
	})
	if stop != nil {
		return stop
	} else if err != nil {
		return err
	}
	if skipped > 0 {
		p.env.Log.Warn("skipped lines with the wrong number of fields", "file", p.file.Name, "lines", skipped)
	}
	if count == 0 {
		return nil
	}
	return emit(batch.Finish(count))
}
