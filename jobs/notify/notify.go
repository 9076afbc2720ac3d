// Package notify reports a job's runs by mail and webhook, as its notify blocks ask.
package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/mail"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// Report is what one invocation did for one job.
type Report struct {
	Job *parser.Job
	Env string
	// Runs are in the order in which they started. A failure that a later one
	// of them has retried is not reported.
	Runs []*runlog.Run
	// NotRun counts the windows that were due and were not started.
	NotRun int
	// Notified are the blocks, as Send names them, that know of the failure of the run before these.
	Notified []string
}

// channel delivers the summaries of one notify block.
type channel interface {
	send(ctx context.Context, s summary) error
}

// Check reports what is wrong with the job's notify blocks and their settings. It connects to nothing.
func Check(c *config.Config, job *parser.Job) error {
	var faults []error
	for _, block := range job.Notify {
		_, err := open(c, block)
		faults = append(faults, locate(block, err))
	}
	return errors.Join(faults...)
}

// Send delivers the report to each block whose condition it meets. One that fails does
// not stop the others. It returns the blocks for failures that now know of the report's.
func Send(ctx context.Context, c *config.Config, report Report) (notified []string, _ error) {
	report.Runs = lastAttempts(report.Runs)
	var faults []error
	for i, block := range report.Job.Notify {
		runs, name := report.matching(block.Condition), nameOf(i, block)
		if len(runs) == 0 {
			continue
		}
		// A job that keeps failing is reported once. After a success, a failure is news.
		if !slices.Contains(report.Notified, name) || len(withStatus(report.Runs, runlog.Success)) > 0 {
			to, err := open(c, block)
			if err == nil {
				err = to.send(ctx, summary{report, runs})
			}
			if err != nil {
				faults = append(faults, locate(block, err))
				continue
			}
		}
		if runlog.Status(block.Condition) == runlog.Failure {
			notified = append(notified, name)
		}
	}
	return notified, errors.Join(faults...)
}

// nameOf changes with those whom a block tells. A URL is a secret, so the block's place stands in for it.
func nameOf(place int, block parser.Notification) string {
	digest := sha256.Sum256(fmt.Append(nil, place, block.Type, block.Recipients, block.ConnectionName, block.Condition))
	return fmt.Sprintf("%x", digest[:6])
}

func locate(block parser.Notification, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: notify by %s: %w", block.Pos, block.Type, err)
}

func open(c *config.Config, block parser.Notification) (channel, error) {
	if block.Type == parser.Webhook {
		return newWebhook(c, block)
	}
	for _, recipient := range block.Recipients {
		if err := mail.CheckAddress(recipient); err != nil {
			return nil, err
		}
	}
	server, err := mail.New(c)
	return email{server, block.Recipients}, err
}

// lastAttempts drops the failures that were tried again.
func lastAttempts(runs []*runlog.Run) []*runlog.Run {
	last := map[string]*runlog.Run{}
	for _, run := range runs {
		last[run.Slot] = run
	}
	return slices.DeleteFunc(slices.Clone(runs), func(run *runlog.Run) bool {
		return run.Status == runlog.Failure && run.Slot != "" && last[run.Slot] != run
	})
}

func (r Report) matching(condition string) []*runlog.Run {
	if condition == "ALWAYS" {
		return r.Runs
	}
	return withStatus(r.Runs, runlog.Status(condition))
}

func withStatus(runs []*runlog.Run, status runlog.Status) []*runlog.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run *runlog.Run) bool { return run.Status != status })
}

type email struct {
	server     *mail.Server
	recipients []string
}

func (e email) send(ctx context.Context, s summary) error {
	return e.server.Send(ctx, mail.Message{To: e.recipients, Subject: s.tag() + " ETL job summary report", Text: s.text(100, 10_000)})
}
