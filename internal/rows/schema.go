package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Column is a named type. Any column may hold NULL.
type Column struct {
	Name   string
	Type   Type
	Native Native
	// Untyped marks a column that is text only because it has no value to show its type.
	Untyped bool
	// Inferred marks a column with decimals whose places were chosen to fit the values that were seen.
	Inferred bool
}

// Native is a column's type in the database that it came from, such as
// postgres "inet". A table created in the same system reuses it.
type Native struct {
	System string
	Type   string
}

// Schema is the columns of a stream or table, in order.
type Schema []Column

// Names returns the column names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.Name
	}
	return names
}

// Index finds a column by its exact name, else by the only name that differs
// in letter case alone. It returns -1 when there is none.
func (s Schema) Index(name string) int {
	if i := slices.IndexFunc(s, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	found := -1
	for i, c := range s {
		if strings.EqualFold(c.Name, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// Select returns the columns at these positions.
func (s Schema) Select(columns []int) Schema {
	selected := make(Schema, len(columns))
	for i, c := range columns {
		selected[i] = s[c]
	}
	return selected
}

// Equal compares names and types, and ignores where the columns came from.
func (s Schema) Equal(other Schema) bool {
	return slices.EqualFunc(s, other, func(a, b Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// Distinct fails if two columns have the same name.
func (s Schema) Distinct() error {
	return s.distinctBy(func(name string) string { return name })
}

// DistinctIgnoringCase is Distinct for systems that cannot tell Fee from fee.
func (s Schema) DistinctIgnoringCase() error { return s.distinctBy(strings.ToLower) }

func (s Schema) distinctBy(key func(string) string) error {
	seen := make(map[string]string, len(s))
	for _, c := range s {
		switch first, clash := seen[key(c.Name)]; {
		case clash && first == c.Name:
			return fmt.Errorf("two columns are named %q; rename one", c.Name)
		case clash:
			return fmt.Errorf("columns %q and %q differ only in letter case, which makes them one name here; rename one", first, c.Name)
		}
		seen[key(c.Name)] = c.Name
	}
	return nil
}

// Arrow returns the schema of the record batches.
func (s Schema) Arrow() *arrow.Schema {
	fields := make([]arrow.Field, len(s))
	for i, c := range s {
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}
