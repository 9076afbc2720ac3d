package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const pageJobs = 200

// pageCases time etl ui, with half of loggedRuns in one job and half spread over pageJobs.
func pageCases() (cases []benchCase) {
	site := &site{}
	for _, page := range []struct{ name, path, shows string }{
		{"jobs", "", fmt.Sprintf("<b>%d</b>jobs", pageJobs+1)},
		{"job", "job?name=minutely&until=2023-03", "2023-01-15: done"},
		{"day", "job?name=minutely&day=2023-01-02", "2023-01-02 23:59 → 00:00"},
		{"run", fmt.Sprintf("run?id=%032x", 7), "2023-01-01 00:07"},
		{"lineage", "lineage", "job?name=minutely"},
	} {
		cases = append(cases, benchCase{
			name: "page-" + page.name, output: shown{site, page.shows}, limit: 200 * time.Millisecond,
			client: func() command { return command{"curl", "--silent", "--fail", site.url + page.path} },
		})
	}
	return cases
}

// site is etl ui, which runs until the benchmark ends.
type site struct{ url string }

const spreadRuns = `
update job_log set workflow_name = 'job' || (finish_number %% %d), status = iif(finish_number %% 50 = 3, 'FAILURE', status),
  pending = finish_number %% 50 = 3 where finish_number > %d`

func (s *site) reset(ctx context.Context, d *dataset) error {
	if s.url != "" {
		return nil
	}
	if err := new(planned).reset(ctx, d); err != nil {
		return err
	}
	job, err := os.ReadFile(filepath.Join(d.dir, "plan.sql"))
	log, openErr := sql.Open("sqlite3", filepath.Join(d.dir, "state", "runlog.db"))
	if err := errors.Join(err, openErr, os.Mkdir(filepath.Join(d.dir, "site"), 0o700)); err != nil {
		return err
	}
	_, err = log.ExecContext(ctx, fmt.Sprintf(spreadRuns, pageJobs, loggedRuns/2))
	err = errors.Join(err, log.Close(), os.WriteFile(filepath.Join(d.dir, "application.properties"), nil, 0o600),
		os.WriteFile(filepath.Join(d.dir, "site", "plan.sql"), job, 0o600))
	for i := range pageJobs {
		name := fmt.Sprint("job", i)
		err = errors.Join(err, os.WriteFile(filepath.Join(d.dir, "site", name+".sql"), []byte(strings.Replace(string(job), "job=minutely", "job="+name, 1)), 0o600))
	}
	server := exec.CommandContext(ctx, d.etl, "ui", "site", "--listen", "127.0.0.1:0")
	server.Dir, server.Env = d.dir, append(os.Environ(), d.environment()...)
	stderr, pipeErr := server.StderrPipe()
	if err := errors.Join(err, pipeErr, server.Start()); err != nil {
		return err
	}
	d.drops = append(d.drops, server.Process.Kill)
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	if _, s.url, _ = strings.Cut(strings.TrimSpace(line), "url="); s.url == "" {
		return fmt.Errorf("etl ui did not start: %s", line)
	}
	return nil
}

// shown is a page that has to hold some text.
type shown struct {
	*site
	text string
}

func (s shown) check(_ context.Context, d *dataset) error {
	if !strings.Contains(d.printed, s.text) {
		return fmt.Errorf("the page lacks %q", s.text)
	}
	return nil
}
