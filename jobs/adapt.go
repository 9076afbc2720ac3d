package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark"
)

// Adapt completes a parsed job with what its project defines. A job has to go through it before it runs.
func (p *Project) Adapt(job *parser.Job) error {
	name, _, err := p.Config.Get("etl.default.partition.column")
	if name.IsSet() && job.StampVariable != "" {
		job.StampVariable = name.Reveal()
	}
	_, settingsErr := p.sparkSettings(job)
	err = errors.Join(err, settingsErr)
	for _, step := range job.Steps {
		if step.Checks.Quality == nil {
			continue
		}
		rules, loadErr := checks.LoadRules(p.Dir)
		if loadErr != nil {
			return errors.Join(err, loadErr)
		}
		file := filepath.Join(p.Config.StateDir(), "rejects", asFileName(job.Name), asFileName(step.ID)+".csv")
		err = errors.Join(err, rules.Apply(&step.Checks, strings.ReplaceAll(file, "${", "${$}{")))
	}
	return err
}

// sparkSettings returns the project's Spark settings that bear on the job's answers.
// SharpETL's spark.NAME.* goes by the file's name; the header's is taken too.
func (p *Project) sparkSettings(job *parser.Job) (map[string]string, error) {
	if job.Dialect != sql.Spark {
		return nil, nil
	}
	file := strings.TrimSuffix(filepath.Base(job.Pos.File), ".sql")
	return p.Config.SparkSettings([]string{job.Name, file}, spark.ChangesAnswers, spark.CheckSetting)
}

// adaptSpark gives a new engine the project's settings.
func (p *Project) adaptSpark(ctx context.Context, engine sql.Engine, job *parser.Job) error {
	settings, err := p.sparkSettings(job)
	for key, value := range settings {
		if err == nil {
			_, err = engine.Exec(ctx, "set "+sql.Spark.QuoteName(key)+" = "+sql.Spark.QuoteName(value))
		}
	}
	return err
}
