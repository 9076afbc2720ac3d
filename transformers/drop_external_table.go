package transformers

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

var dropExternalTable = &datasource.Connector{
	Name:      "DropExternalTable",
	Summary:   "Drops a partition, with its files, from each warehouse table whose name has a prefix.",
	NewSource: func() datasource.Source { return &dropPartitionSource{} },
	HasEffect: true,
}

type dropPartitionSource struct {
	Database  string       `key:"databaseName" required:"true" help:"The tables' database."`
	Prefix    string       `key:"tableNamePrefix" required:"true" help:"What the tables' names start with."`
	Partition []string     `key:"partition" required:"true" help:"Values of some or all partition columns, as year=2024,month=03."`
	Pattern   keys.Pattern `key:"tablePathPrefix" help:"A regular expression of which the names also have to contain a match."`
}

func (s *dropPartitionSource) Validate(datasource.WriteMode) error {
	if s.Database == "" || s.Prefix == "" {
		return errors.New("an empty databaseName or tableNamePrefix would choose every table; give both a value")
	}
	_, patternErr := regexp.Compile(string(s.Pattern))
	_, err := s.spec()
	return errors.Join(err, patternErr)
}

func (s *dropPartitionSource) spec() (spec datasource.Partition, err error) {
	for _, item := range s.Partition {
		column, value, _ := strings.Cut(item, "=")
		column, value = strings.TrimSpace(column), strings.Trim(strings.TrimSpace(value), `'"`)
		if column == "" || value == "" {
			return nil, fmt.Errorf("partition has %q, which is not column=value", item)
		}
		spec = append(spec, datasource.PartitionValue{Column: column, Text: value})
	}
	if spec == nil {
		return nil, errors.New("an empty partition would choose all of them; write it as year=2024,month=03")
	}
	return spec, nil
}

func (s *dropPartitionSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.run(ctx, env))
}

func (s *dropPartitionSource) run(ctx context.Context, env *datasource.Env) error {
	catalog, err := env.Catalog()
	if err != nil {
		return err
	}
	tables, err := catalog.Tables(ctx, s.Database)
	if err != nil {
		return err
	}
	spec, _ := s.spec() // validated, as is the pattern
	pattern, count := regexp.MustCompile(string(s.Pattern)), 0
	for _, table := range tables {
		if !strings.HasPrefix(table, strings.ToLower(s.Prefix)) || !pattern.MatchString(table) {
			continue
		}
		name := datasource.TableName{Database: s.Database, Table: table}
		described, err := catalog.Describe(ctx, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(spec, func(value datasource.PartitionValue) bool { return !containsFold(described.PartitionBy, value.Column) }) {
			env.Log.Warn("a table is left alone, as it has other partition columns", "table", name.String())
			continue
		}
		dropped, err := catalog.DropPartitions(ctx, name, spec)
		if err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
		for _, partition := range dropped {
			env.Log.Info("dropped a partition and its files", "table", name.String(), "partition", partition.String())
		}
		count += len(dropped)
	}
	if count == 0 {
		env.Log.Info("no table with the prefix has that partition", "partition", spec.String())
	}
	return nil
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
