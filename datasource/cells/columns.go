package cells

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// Columns is the value of the key columns.
type Columns struct{ rows.Schema }

// UnmarshalText reads names and types, as in: id bigint, note text.
func (c *Columns) UnmarshalText(text []byte) (err error) {
	c.Schema, err = rows.ParseSchema(string(text))
	return err
}

// Place is the position of a column among a source's files.
type Place struct{ File, Field int }

// Shared is a column name and the files that have it.
type Shared struct {
	Name   string
	Places []Place
	// Stated says that the column has its type from the key or the target table.
	Stated  bool
	schemas []rows.Schema
}

// Match unites the files' columns by name, in any letter case. In schemas it
// gives each the spelling that it has first, and its type from c or else from declared.
func (c Columns) Match(schemas []rows.Schema, declared rows.Schema) ([]Shared, error) {
	var all []Shared
	var names []string
	index := map[string]int{}
	for file, schema := range schemas {
		for field, column := range schema {
			key := strings.ToLower(column.Name)
			i, known := index[key]
			if !known {
				i, index[key] = len(all), len(all)
				all, names = append(all, Shared{Name: column.Name, schemas: schemas}), append(names, column.Name)
			}
			all[i].Places = append(all[i].Places, Place{file, field})
		}
	}
	for _, column := range c.Schema {
		if _, known := index[strings.ToLower(column.Name)]; !known && len(all) > 0 {
			return nil, fmt.Errorf("the key columns names %q, but the header has only %s", column.Name, strings.Join(names, ", "))
		}
	}
	for i, column := range all {
		var t rows.Type
		for _, stated := range []rows.Schema{declared, c.Schema} {
			if at := stated.Index(column.Name); at >= 0 {
				t, all[i].Stated = stated[at].Type, true
			}
		}
		column.set(rows.Column{Type: t})
	}
	return all, nil
}

// Infer gives the column, in every file, the type that was found from this evidence.
func (s Shared) Infer(t rows.Type, evidence []*Evidence) {
	s.set(rows.Column{Type: t, Inferred: t.HasFraction(), Untyped: !slices.ContainsFunc(evidence, (*Evidence).hasValue)})
}

func (s Shared) set(column rows.Column) {
	column.Name = s.Name
	for _, p := range s.Places {
		s.schemas[p.File][p.Field] = column
	}
}
