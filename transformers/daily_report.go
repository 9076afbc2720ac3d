package transformers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/mail"
	"github.com/etl-run/etl/internal/rows"
)

var dailyReport = &datasource.Connector{
	Name:      "DailyJobsSummaryReport",
	Summary:   "Mails a CSV file with a line for each step of the runs that started in the window, or today if there is none.",
	NewSource: func() datasource.Source { return &reportSource{} },
	HasEffect: true,
}

type reportSource struct {
	Targets []string `key:"datasource" help:"Target types, each of which gets a column of the rows written to it."`
}

const (
	receiversKey = "notification.email.summaryReceivers"
	failure      = "FAILURE"
)

func (s *reportSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.send(ctx, env))
}

func (s *reportSource) send(ctx context.Context, env *datasource.Env) error {
	receivers, err := summaryReceivers(env.Settings)
	if err != nil {
		return err
	}
	span := env.Window
	if span.IsZero() {
		year, month, day := time.Now().In(env.Zone).Date()
		span.Start, span.End = time.Date(year, month, day, 0, 0, 0, 0, env.Zone), time.Date(year, month, day+1, 0, 0, 0, 0, env.Zone)
	}
	runs, err := env.Past.Runs(ctx, datasource.RunFilter{StartedIn: span})
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(run datasource.PastRun) bool { return run.ID == env.Run.ID })
	if len(runs) == 0 {
		env.Log.Info("no run started in this time, so there is no report", "time", span.String())
		return nil
	}
	slices.SortFunc(runs, func(a, b datasource.PastRun) int {
		return cmp.Or(cmp.Compare(projectOf(a), projectOf(b)), cmp.Compare(a.Job, b.Job), a.Window.Start.Compare(b.Window.Start), a.StartedAt.Compare(b.StartedAt))
	})
	failed := len(slices.DeleteFunc(slices.Clone(runs), func(run datasource.PastRun) bool { return run.Status != failure }))
	return env.Mail(ctx, mail.Message{
		To:          receivers,
		Subject:     fmt.Sprintf("[%s] Daily ETL Job summary report(%s to %s)", strings.ToUpper(env.Run.Env), clock(span.Start), clock(span.End)),
		Text:        fmt.Sprintf("Runs: %d\nFailed: %d\n\nThe attachment has a line for each step. Times are in %s.\n", len(runs), failed, env.Zone),
		Attachments: []mail.Attachment{{Name: "dailyReportSummary.csv", Content: bytes.NewReader(s.table(runs))}},
	})
}

func summaryReceivers(settings *config.Config) (receivers []string, err error) {
	list, _, err := settings.Get(receiversKey)
	for address := range strings.SplitSeq(list.Reveal(), ",") {
		if address = strings.TrimSpace(address); address != "" {
			receivers, err = append(receivers, address), cmp.Or(err, mail.CheckAddress(address))
		}
	}
	if err == nil && receivers == nil {
		err = fmt.Errorf("the report has no recipient; set %s in %s", receiversKey, config.FileName)
	}
	return receivers, err
}

func projectOf(run datasource.PastRun) string { return cmp.Or(run.Project, "default") }

// table keeps SharpETL's columns in their places, and adds those of the step.
func (s *reportSource) table(runs []datasource.PastRun) []byte {
	header := []string{"projectName", "workflowName", "jobId", "dataRangeStart", "dataRangeEnd", "jobStartTime", "jobStatus", "duration(seconds)", "dataFlow"}
	for _, target := range s.Targets {
		header = append(header, "to-"+target)
	}
	var out bytes.Buffer
	writer := csv.NewWriter(&out)
	write := func(cells []string) {
		for i := range cells {
			cells[i] = inertCell(cells[i])
		}
		_ = writer.Write(cells) // A buffer takes everything.
	}
	write(append(header, "failStep", "errorMessage", "stepId", "stepStatus", "stepRows", "stepDuration(seconds)"))
	for _, run := range runs {
		steps := run.Steps
		// A run can fail outside of its steps, or before the first.
		if len(steps) == 0 || run.Status == failure && !slices.ContainsFunc(steps, func(step datasource.PastStep) bool { return step.Status == failure }) {
			steps = append(steps, datasource.PastStep{Outcome: datasource.Outcome{Error: run.Error}})
		}
		for _, step := range steps {
			write(s.line(run, step))
		}
	}
	writer.Flush()
	if bytes.ContainsFunc(out.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		return append([]byte("\ufeff"), out.Bytes()...) // Without it Excel does not read UTF-8.
	}
	return out.Bytes()
}

func (s *reportSource) line(run datasource.PastRun, step datasource.PastStep) []string {
	var flow, count, failStep string
	if step.ID != "" {
		flow, count = step.Source+" -> "+step.Target, strconv.FormatInt(step.Rows, 10)
	}
	if step.Status == failure {
		failStep = step.ID
	}
	cells := []string{
		projectOf(run), run.Job, run.ID, cmp.Or(run.From, clock(run.Window.Start)), cmp.Or(run.To, clock(run.Window.End)),
		clock(run.StartedAt), run.Status, secondsOf(run.Outcome), flow,
	}
	for _, target := range s.Targets {
		cell := ""
		if strings.EqualFold(target, step.Target) || strings.EqualFold(target, yellowbrick) && step.Target == "postgres" {
			cell = count
		}
		cells = append(cells, cell)
	}
	return append(cells, failStep, step.Error, step.ID, step.Status, count, secondsOf(step.Outcome))
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateTime)
}

func secondsOf(o datasource.Outcome) string {
	if o.StartedAt.IsZero() || o.EndedAt.IsZero() {
		return ""
	}
	return strconv.FormatFloat(max(0, o.EndedAt.Sub(o.StartedAt).Seconds()), 'f', 3, 64)
}

// maxCell is far below the 32,767 characters at which Excel breaks a line.
const maxCell = 4000

// inertCell returns text as one line in which a spreadsheet finds no formula,
// even one that splits at semicolons, as in much of Europe.
func inertCell(text string) string {
	if len(text) > maxCell {
		text = strings.ToValidUTF8(text[:maxCell], "") + "..."
	}
	return formulaStart().ReplaceAllString(strings.Join(strings.Fields(text), " "), "$1'$2")
}

var formulaStart = lazy.Regexp(`(^|;)([ "]*[-=+@])`)
