package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/excel"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/datasource/warehouse"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
)

// Files and warehouse tables are written and read by jobs of one step.

var formats = map[string]*datasource.Connector{
	".csv": csv.Connector, ".tsv": csv.Connector, ".json": json.Connector, ".jsonl": json.Connector, ".ndjson": json.Connector,
	".parquet": parquet.Connector, ".xlsx": excel.Connector,
}

func formatOf(path string) (*datasource.Connector, error) {
	extension := filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst"))
	if format := formats[extension]; format != nil {
		return format, nil
	}
	return nil, errors.New("its name does not tell a format of rows; end it in .csv, .jsonl, .parquet or .xlsx")
}

// chore is the ID of such a step, which no job can have.
const chore = " "

var chorePrefix = lazy.Regexp(`^:0:0: step +\(.*?\): `)

func (b *Sandbox) runStep(ctx context.Context, source, target parser.Endpoint, mode datasource.WriteMode) (Result, error) {
	var result Result
	b.results[chore] = &result
	job := &parser.Job{Name: chore, Zone: b.Job.Zone, Dialect: b.Job.Dialect}
	job.Steps = []*parser.Step{{ID: chore, Source: source, Target: target, Mode: mode, SQLDialect: job.Dialect}}
	runner := &jobs.Runner{Project: b.Runner.Project, RunLog: b.Runner.RunLog, Rehearsal: b.Runner.Rehearsal, Log: slog.New(slog.DiscardHandler)}
	if _, err := runner.Run(ctx, jobs.Request{Job: job, Slot: jobs.Slot{Key: jobs.NewRunID()}}); err != nil {
		return result, choreError{err}
	}
	return result, nil
}

type choreError struct{ error }

func (e choreError) Error() string { return chorePrefix().ReplaceAllString(e.error.Error(), "") }
func (e choreError) Unwrap() error { return e.error }

func (b *Sandbox) write(ctx context.Context, in rows.Stream, connector *datasource.Connector, settings keys.Options) error {
	target := parser.Endpoint{Connector: connector}
	for _, setting := range settings {
		set(&target, connector.NewTarget(), setting.Name, setting.Value)
	}
	_, err := b.runStep(ctx, parser.Endpoint{Connector: fixedSource(chore, func() rows.Stream { return in })}, target, datasource.Overwrite)
	return err
}

func (b *Sandbox) read(ctx context.Context, source parser.Endpoint, key, value string) (Result, error) {
	set(&source, source.Connector.NewSource(), key, value)
	return b.runStep(ctx, source, parser.Endpoint{Connector: local.Nothing}, "")
}

// AddRows makes a file in the format that its name tells.
func (b *Sandbox) AddRows(ctx context.Context, path string, in rows.Stream) error {
	format, err := formatOf(path)
	if err != nil {
		return err
	}
	return b.write(ctx, in, format, keys.Options{{Name: "filePath", Value: b.Place(path)}})
}

// AddWarehouseTable makes the table [DATABASE.]TABLE.
func (b *Sandbox) AddWarehouseTable(ctx context.Context, name string, in rows.Stream, partitionBy []string) error {
	return b.write(ctx, in, warehouse.Hive, keys.Options{{Name: "tableName", Value: name}, {Name: "partitionBy", Value: strings.Join(partitionBy, ",")}})
}

// WarehouseTable returns the rows of [DATABASE.]TABLE. A target that the job has not come to has none.
func (b *Sandbox) WarehouseTable(ctx context.Context, name string) (Result, error) {
	result, err := b.read(ctx, parser.Endpoint{Connector: warehouse.Hive}, "tableName", name)
	if errors.Is(err, datasource.ErrNoTable) {
		err = b.requireTarget(group{warehouse.Hive.Name, warehouse.DeltaLake.Name}, "tableName", name, lastPart)
	}
	return result, err
}

// File returns the rows of a file, folder or pattern, read with the keys of the step that writes it.
// A target that the job has not come to has none.
func (b *Sandbox) File(ctx context.Context, path string) (Result, error) {
	placed := b.Place(path)
	if inside, _ := within(b.root, placed); len(matching(b.root, inside)) == 0 {
		if slices.ContainsFunc(b.written, func(s parser.Step) bool {
			return s.Checks.Rejects() && mayBe(b.Place(s.Checks.RejectFile.Value), placed)
		}) {
			return Result{}, nil
		}
		return Result{}, b.requireTarget(ownFiles, "filePath", path, func(path string) string { return b.Unplace(b.Place(path)) })
	}
	format, err := formatOf(path)
	source := parser.Endpoint{Connector: format}
	for _, step := range b.written {
		if target := step.Target; ownFiles.has(target) && mayBe(b.Place(target.Value("filePath")), placed) {
			source, err = retype(target, target.Connector, target.Connector.NewSource()), nil
			source.Settings = slices.DeleteFunc(source.Settings, func(s parser.KeySetting) bool { return variable().MatchString(s.Value) })
		}
	}
	if err != nil {
		return Result{}, err
	}
	if source.Connector == csv.Connector { // Every row counts, whatever it looks like.
		for key, value := range map[string]string{"emptyRows": "keep", "totalRow": "keep", "skipRows": "0"} {
			set(&source, csv.Connector.NewSource(), key, value)
		}
	}
	set(&source, source.Connector.NewSource(), "allowNoFiles", "true")
	return b.read(ctx, source, "filePath", placed)
}

func lastPart(name string) string {
	return strings.ToLower(strings.Trim(name[strings.LastIndex(name, ".")+1:], "\"`"))
}

// mayBe reports whether written, with some values for its variables, is name or a folder above it.
func mayBe(written, name string) bool {
	parts := variable().Split(written, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "(/|$)").MatchString(name)
}

// requireTarget fails unless a step of one of these types may write name.
func (b *Sandbox) requireTarget(types group, key, name string, normal func(string) string) error {
	var targets []string
	for _, step := range b.written {
		if written := step.Target.Value(key); types.has(step.Target) && written != "" {
			if targets = append(targets, written); mayBe(normal(written), normal(name)) {
				return nil
			}
		}
	}
	hint := ""
	if len(targets) > 0 {
		hint = cmp.Or(suggest.Hint(name, targets), "; it writes "+strings.Join(targets, ", "))
	}
	return fmt.Errorf("the job has not made it, and has no such target%s", hint)
}
