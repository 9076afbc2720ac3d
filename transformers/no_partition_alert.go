package transformers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

var noPartitionAlert = &datasource.Connector{
	Name:      "NoPartitionAlert",
	Summary:   "Fails for the warehouse tables that have no year/month/day partition in the last days.",
	NewSource: func() datasource.Source { return &partitionAlertSource{} },
}

type partitionAlertSource struct {
	Database string   `key:"databaseName" required:"true" help:"The tables' database."`
	Tables   []string `key:"tables" required:"true" help:"The tables to look at."`
	End      string   `key:"endDate" required:"true" help:"The last day that counts, as 2024-03-31, with or without a time."`
	Interval int      `key:"interval" required:"true" help:"How many days before it count too."`
	Unit     string   `key:"unit" default:"DAY" oneof:"DAY" help:"The unit of interval."`
}

func (s *partitionAlertSource) Validate(datasource.WriteMode) error {
	if len(s.Tables) == 0 || s.Interval < 0 {
		return errors.New("tables has to name a table, and interval to be 0 or more")
	}
	_, err := s.lastDay()
	return err
}

func (s *partitionAlertSource) lastDay() (time.Time, error) {
	day, err := time.Parse(time.DateOnly, s.End[:min(len(s.End), len(time.DateOnly))])
	if err != nil {
		return day, fmt.Errorf("endDate is %q; write it as 2024-03-31", s.End)
	}
	return day, nil
}

func (s *partitionAlertSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	catalog, err := env.Catalog()
	if err != nil {
		return nil, err
	}
	last, _ := s.lastDay() // validated
	first := last.AddDate(0, 0, -s.Interval)
	var lacking []string
	for _, table := range s.Tables {
		name := datasource.TableName{Database: s.Database, Table: table}
		if database, rest, qualified := strings.Cut(table, "."); qualified {
			name = datasource.TableName{Database: database, Table: rest}
		}
		switch partitions, err := catalog.Partitions(ctx, name); {
		case errors.Is(err, datasource.ErrNoTable):
			lacking = append(lacking, table+" (no such table)")
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(partitions, func(p datasource.Partition) bool { return !dayOf(p).Before(first) && !dayOf(p).After(last) }):
			lacking = append(lacking, table)
		}
	}
	if lacking != nil {
		return nil, fmt.Errorf("no year/month/day partition from %s to %s in %s; look at the jobs that write them",
			first.Format(time.DateOnly), last.Format(time.DateOnly), strings.Join(lacking, ", "))
	}
	return noResult(nil)
}

// dayOf returns the zero time for a partition that names no day.
func dayOf(partition datasource.Partition) time.Time {
	numbers := map[string]int{}
	for _, value := range partition {
		numbers[strings.ToLower(value.Column)], _ = strconv.Atoi(value.Text) // 0 is in no date.
	}
	if !rows.ValidDate(numbers["year"], numbers["month"], numbers["day"]) {
		return time.Time{}
	}
	return time.Date(numbers["year"], time.Month(numbers["month"]), numbers["day"], 0, 0, 0, 0, time.UTC)
}
