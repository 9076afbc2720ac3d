package lineage

import (
	"fmt"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
)

const (
	specs    = "https://openlineage.io/spec/"
	producer = "https://github.com/etl-run/etl"
)

// event is OpenLineage's RunEvent.
type event struct {
	Type      string    `json:"eventType"`
	Time      time.Time `json:"eventTime"`
	Producer  string    `json:"producer"`
	SchemaURL string    `json:"schemaURL"`
	Run       struct {
		ID     string `json:"runId"`
		Facets struct {
			Window *windowFacet `json:"nominalTime,omitempty"`
			Error  *errorFacet  `json:"errorMessage,omitempty"`
		} `json:"facets"`
	} `json:"run"`
	Job     entity   `json:"job"`
	Inputs  []entity `json:"inputs"`
	Outputs []entity `json:"outputs"`
}

// entity is a job or a dataset.
type entity struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Written   struct {
		Statistics statisticsFacet `json:"outputStatistics"`
	} `json:"outputFacets,omitzero"`
}

type facet struct {
	Producer  string `json:"_producer"`
	SchemaURL string `json:"_schemaURL"`
}

func facetOf(name, version string) facet {
	return facet{producer, fmt.Sprintf("%sfacets/%s/%s.json#/$defs/%[3]s", specs, version, name)}
}

type windowFacet struct {
	facet
	Start time.Time `json:"nominalStartTime"`
	End   time.Time `json:"nominalEndTime"`
}

type errorFacet struct {
	facet
	Message  string `json:"message"`
	Language string `json:"programmingLanguage"`
}

type statisticsFacet struct {
	facet
	Rows int64 `json:"rowCount"`
}

var eventTypes = map[runlog.Status]string{runlog.Running: "START", runlog.Success: "COMPLETE", runlog.Failure: "FAIL", runlog.Skipped: "ABORT"}

func newEvent(namespace string, job Job, run *runlog.Run) *event {
	e := &event{
		Type: eventTypes[run.Status], Time: run.EndedAt.UTC(), Producer: producer, SchemaURL: specs + "2-0-2/OpenLineage.json#/$defs/RunEvent",
		Job: entity{Namespace: namespace, Name: job.Name}, Inputs: []entity{}, Outputs: []entity{},
	}
	if run.Status == runlog.Running {
		e.Time = run.StartedAt.UTC()
	}
	e.Run.ID = run.ID[:8] + "-" + run.ID[8:12] + "-" + run.ID[12:16] + "-" + run.ID[16:20] + "-" + run.ID[20:]
	if !run.End.IsZero() {
		e.Run.Facets.Window = &windowFacet{facetOf("NominalTimeRunFacet", "1-0-1"), run.Start.UTC(), run.End.UTC()}
	}
	if run.Error != "" {
		e.Run.Facets.Error = &errorFacet{facetOf("ErrorMessageRunFacet", "1-0-1"), run.Error, "SQL"}
	}
	for _, input := range job.Inputs {
		e.Inputs = append(e.Inputs, entity{Namespace: input.Namespace, Name: input.Name})
	}
	for _, output := range job.Outputs {
		written := entity{Namespace: output.Namespace, Name: output.Name}
		for _, step := range run.Steps {
			if statistics := &written.Written.Statistics; step.Status == runlog.Success && job.writtenBy[step.ID] == output {
				*statistics = statisticsFacet{facetOf("OutputStatisticsOutputDatasetFacet", "1-0-2"), statistics.Rows + step.Rows}
			}
		}
		e.Outputs = append(e.Outputs, written)
	}
	return e
}
