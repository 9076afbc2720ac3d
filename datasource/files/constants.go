package files

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

const fileNameColumn = "file_name"

// Constant is a column that comes from the files' paths.
type Constant struct {
	Column rows.Column
	// Values has each file's value as text, nil for NULL.
	Values []*string
}

// Constants returns the columns that follow the files' own, which are given:
// partition folders, then file_name and the date in the name if they are asked for.
func (k *SourceKeys) Constants(files []File, schemas []rows.Schema) ([]Constant, error) {
	constants, err := partitionConstants(files, schemas)
	if err != nil {
		return nil, err
	}
	add := func(name string, kind rows.Kind, remedy string, value func(fileName string) (string, error)) error {
		if slices.ContainsFunc(schemas, func(s rows.Schema) bool { return s.Index(name) >= 0 }) ||
			slices.ContainsFunc(constants, func(c Constant) bool { return c.Column.Name == name }) {
			return fmt.Errorf("the files already have a column %q; %s", name, remedy)
		}
		constant := Constant{Column: rows.Column{Name: name, Type: rows.Of(kind)}}
		for _, file := range files {
			text, err := value(filepath.Base(file.Path))
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
			constant.Values = append(constant.Values, &text)
		}
		constants = append(constants, constant)
		return nil
	}
	if k.IncludeFileName {
		if err := add(fileNameColumn, rows.Text, "set includeFileName=false", func(name string) (string, error) { return name, nil }); err != nil {
			return nil, err
		}
	}
	date, err := k.nameDate()
	if date != nil {
		err = add(cmp.Or(k.TimeColumn, "parsedTime"), rows.Timestamp, "set parseTimeColumnName to another name", date.midnight)
	}
	return constants, err
}

// partitionConstants leaves out the columns that the files hold themselves.
func partitionConstants(files []File, schemas []rows.Schema) ([]Constant, error) {
	var constants []Constant
	for i, file := range files {
		for _, value := range file.partition {
			if len(schemas[i]) == 0 || schemas[i].Index(value.column) >= 0 {
				continue
			}
			at := slices.IndexFunc(constants, func(c Constant) bool { return c.Column.Name == value.column })
			if at < 0 {
				if other := slices.IndexFunc(schemas, func(s rows.Schema) bool { return s.Index(value.column) >= 0 }); other >= 0 {
					return nil, fmt.Errorf("%q is a column of %s but only a folder of %s; read them in separate steps", value.column, files[other].Name, file.Name)
				}
				at = len(constants)
				constants = append(constants, Constant{Column: rows.Column{Name: value.column}, Values: make([]*string, len(files))})
			}
			if !value.null {
				constants[at].Values[i] = &value.text
			}
		}
	}
	for i, constant := range constants {
		constants[i].Column.Type = partitionType(constant.Values)
	}
	return constants, nil
}

// partitionType is bigint or date only if that would spell every value just as it is.
func partitionType(values []*string) rows.Type {
	integers, dates := true, true
	for _, text := range values {
		if text != nil {
			n, _ := strconv.ParseInt(*text, 10, 64)
			day, _ := time.Parse(time.DateOnly, *text)
			integers = integers && strconv.FormatInt(n, 10) == *text
			dates = dates && day.Format(time.DateOnly) == *text
		}
	}
	switch {
	case integers == dates:
		return rows.Of(rows.Text)
	case integers:
		return rows.Of(rows.Int64)
	default:
		return rows.Of(rows.Date)
	}
}

// nameDate finds the date in a file's name.
type nameDate struct {
	regex           *regexp.Regexp
	pattern, layout string
}

// nameDate returns nil if no date is asked for.
func (k *SourceKeys) nameDate() (*nameDate, error) {
	if k.TimeRegex == "" {
		return nil, nil //nolint:nilnil // See above.
	}
	regex, err := regexp.Compile(k.TimeRegex)
	switch {
	case err != nil:
		return nil, fmt.Errorf("parseTimeFromFileNameRegex: %w", err)
	case regex.NumSubexp() == 0:
		return nil, errors.New(`parseTimeFromFileNameRegex needs parentheses around the date, as in orders_(\d{8})`)
	case k.TimePattern == "":
		return nil, errors.New("parseTimeFromFileNameRegex needs parseTimeFormatPattern, such as yyyyMMdd")
	}
	layout, err := cells.Layout(k.TimePattern)
	if err != nil {
		return nil, fmt.Errorf("parseTimeFormatPattern: %w", err)
	}
	return &nameDate{regex, k.TimePattern, layout}, nil
}

func (d *nameDate) midnight(name string) (string, error) {
	match := d.regex.FindStringSubmatch(name)
	if match == nil {
		return "", fmt.Errorf("the name does not match parseTimeFromFileNameRegex=%s", d.regex)
	}
	day, err := time.Parse(d.layout, match[1])
	if err != nil {
		return "", fmt.Errorf("%q in the name is not a date like parseTimeFormatPattern=%s", match[1], d.pattern)
	}
	return day.Format(time.DateOnly) + " 00:00:00", nil
}
