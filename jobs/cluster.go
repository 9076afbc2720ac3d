package jobs

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// usesCluster reads the choice of engine.
func usesCluster(settings *config.Config) (bool, error) {
	engine, _, err := settings.Get("etl.engine")
	switch name := strings.ToLower(engine.Reveal()); name {
	case "", "embedded", "spark":
		return name == "spark", err
	default:
		return false, errors.New("the engine (--engine or etl.engine) has to be embedded or spark")
	}
}

// clusterConfig reads the cluster's settings. Only a job that runs there needs its secrets.
func (p *Project) clusterConfig() (c cluster.Config, err error) {
	url, _, urlErr := p.Config.Get("etl.spark.url")
	token, _, tokenErr := p.Config.Get("etl.spark.token")
	caFile, _, caErr := p.Config.Get("etl.spark.caFile")
	timeout, _, timeoutErr := p.Config.Get("etl.spark.timeout")
	if err := errors.Join(urlErr, tokenErr, caErr, timeoutErr); err != nil {
		return c, err
	}
	if !url.IsSet() {
		return c, errors.New("the engine spark needs a Spark Connect server; set etl.spark.url or ETL_SPARK_URL, such as sc://host:15002")
	}
	if timeout.IsSet() {
		if c.Timeout, err = time.ParseDuration(timeout.Reveal()); err != nil || c.Timeout <= 0 {
			return c, errors.New("etl.spark.timeout has to be a duration such as 30s or 5m")
		}
	}
	var authorities []byte
	if caFile.IsSet() {
		if authorities, err = os.ReadFile(p.Config.Path(caFile.Reveal())); err != nil {
			return c, fmt.Errorf("etl.spark.caFile: %w", err)
		}
	}
	if c.Address, err = cluster.ParseAddress(url, token, authorities); err != nil {
		return c, fmt.Errorf("etl.spark.url: %w", err)
	}
	return c, nil
}

// checkEngine refuses a job that the project's engine cannot run.
func (r Request) checkEngine(project *Project) error {
	if !project.onCluster {
		return nil
	}
	if r.Job.Dialect != sql.Spark {
		return fmt.Errorf("%s: job %s is in DuckDB's dialect, which a Spark cluster cannot run; "+
			"write its local SQL in Spark's and add dialect=spark to its header, or use --engine embedded", r.Job.Steps[0].Pos.File, r.Job.Name)
	}
	for _, step := range r.Steps() {
		if step.Target.Connector.Name == "udf" {
			return parser.Diagnostic{Pos: step.Target.Pos, Message: cluster.ErrNoFunctions.Error()}
		}
	}
	_, err := project.clusterConfig()
	return err
}

// onCluster reports whether Spark's SQL goes to a cluster. A test never leaves its sandbox.
func (w *workspace) onCluster() bool { return w.project.onCluster && w.sandbox == nil }

// clusterOpener returns nil for a run without a cluster.
func (w *workspace) clusterOpener() func() (sql.Cluster, error) {
	if !w.onCluster() {
		return nil
	}
	return w.clusterEngine
}

func (w *workspace) clusterEngine() (sql.Cluster, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.spark == nil {
		settings, err := w.project.clusterConfig()
		if err != nil {
			return nil, err
		}
		settings.Zone, settings.Warn = w.job.Zone, func(message string) { w.log.Warn(message) }
		settings.MayStayView = func(table string) bool { return mayStayView(w.job, table) }
		engine, err := cluster.Open(w.ctx, settings)
		if err != nil {
			return nil, err
		}
		if err := w.project.adaptSpark(w.ctx, engine, w.job); err != nil {
			return nil, errors.Join(err, engine.Close())
		}
		w.spark = engine
	}
	return w.spark.(sql.Cluster), nil
}
