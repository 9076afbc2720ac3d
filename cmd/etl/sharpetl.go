package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler/folder"
)

// sharpETLInvocation is SharpETL's command line.
type sharpETLInvocation struct {
	invocation
	overrides, rangeStart, rangeEnd string
	skipRunning                     bool
}

func singleJobCommand(out *console) *cobra.Command {
	var v sharpETLInvocation
	var name string
	command := &cobra.Command{
		Use:     "single-job --name=WORKFLOW",
		Short:   "Run a workflow with SharpETL's command line",
		Example: "  etl single-job --name=daily_invoices --env=prod --default-start=20240301000000",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return v.runAll(out, command, []string{name})
		},
	}
	command.Flags().StringVar(&name, "name", "", "the workflow's file `name` without .sql, anywhere below etl.workflow.path")
	command.Flags().IntVar(&v.FromStep, "from-step", 1, "start at the step in position `N`")
	command.Flags().StringArrayVar(&v.ExcludeSteps, "exclude-steps", nil, "leave out the steps with these `IDs`, separated by commas")
	v.flags(command)
	return command
}

func batchJobCommand(out *console) *cobra.Command {
	var v sharpETLInvocation
	var names []string
	command := &cobra.Command{
		Use:     "batch-job --names=WORKFLOW,...",
		Short:   "Run workflows in turn with SharpETL's command line",
		Example: "  etl batch-job --names=customers,invoices --period=1440",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("file") {
				return errors.New("a workbook of jobs is not supported; list them with --names, or run their folder with etl run")
			}
			return v.runAll(out, command, names)
		},
	}
	set := command.Flags()
	set.StringSliceVarP(&names, "names", "n", nil, "the workflows' file `names` without .sql, separated by commas")
	set.StringP("file", "f", "", "")
	set.String("parallelism", "", "")
	set.String("from-step", "", "")
	set.String("exclude-steps", "", "")
	v.FromStep = 1
	hide(command, "file", "parallelism", "from-step", "exclude-steps")
	v.flags(command)
	return command
}

// generatorCommand stands in for SharpETL's, so that a script which calls them is told why it fails.
func generatorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "generate-ods-sql", Aliases: []string{"generate-dwd-sql"}, Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("there is no generator for workbooks; the workflow files that SharpETL's has written run as they are, so keep those or use it for new ones")
		},
	}
}

func hide(command *cobra.Command, flags ...string) {
	for _, name := range flags {
		command.Flags().Lookup(name).Hidden = true
	}
}

func (v *sharpETLInvocation) flags(command *cobra.Command) {
	set := command.Flags()
	set.SortFlags = false
	v.register(set)
	v.engineFlag(set)
	set.StringVar(&v.overrides, "override", "", "override settings, as `key=value,key=value`")
	v.headerFlags(set)
	set.StringVar(&v.defaultStart, "default-start-time", "", "")
	set.StringVar(&v.logDrivenType, "log-driven-type", "", "take this `type` as the workflow's logDrivenType")
	v.queueFlags(set)
	set.StringVar(&v.rangeStart, "refresh-range-start", "", "with --refresh: a `time`, an ID or offsets")
	set.StringVar(&v.rangeEnd, "refresh-range-end", "", "with --refresh: the `end` of the range")
	set.BoolVar(&v.skipRunning, "skip-running", true, "false: run although SharpETL's run log has the workflow as RUNNING")
	set.Bool("local", false, "")
	set.Bool("release-resource", true, "")
	hide(command, "default-start-time", "local", "release-resource")
}

// runAll goes on after a workflow that fails. As in SharpETL, only a wrong command line exits with 2.
func (v *sharpETLInvocation) runAll(out *console, command *cobra.Command, names []string) error {
	if err := v.translate(out); err != nil {
		return err
	}
	files, err := v.find(names)
	if err != nil {
		return exitError{exitFailed, err}
	}
	var all []*runlog.Run
	var failed []string
	for i, file := range files {
		one := v.invocation
		runs, err := one.run(out, command, file)
		if all = append(all, runs...); err != nil && len(files) == 1 {
			return exitError{exitFailed, err}
		} else if err != nil {
			out.printError(fmt.Errorf("%s: %w", names[i], err))
			failed = append(failed, names[i])
		}
	}
	if len(files) > 1 {
		succeeded := len(slices.DeleteFunc(slices.Clone(all), hasFailed))
		out.log.Info("totals", "workflows", len(files), "runs", len(all), "succeeded", succeeded, "failed", len(all)-succeeded)
	}
	if failed != nil {
		return exitError{exitFailed, fmt.Errorf("%d of %d workflows did not finish: %s", len(failed), len(files), strings.Join(failed, ", "))}
	}
	return nil
}

// translate turns SharpETL's flags into those of etl run.
func (v *sharpETLInvocation) translate(out *console) error {
	v.IgnoreRunning = !v.skipRunning
	if v.period == "0" {
		v.period = ""
	}
	for i, override := range strings.FieldsFunc(v.overrides, func(r rune) bool { return r == ',' }) {
		if !strings.Contains(override, "=") {
			return fmt.Errorf("--override number %d is not of the form key=value; a value cannot hold a comma", i+1)
		}
		v.sets = append(v.sets, override)
	}
	switch {
	case v.Refresh && (v.rangeStart == "" || v.rangeEnd == ""):
		return errors.New("--refresh needs --refresh-range-start and --refresh-range-end")
	case v.Refresh:
		v.From, v.To, v.allOfUpstream = v.rangeStart, v.rangeEnd, true
	case v.rangeStart+v.rangeEnd != "":
		out.log.Warn("the refresh range has no effect without --refresh")
	}
	return nil
}

// find returns the workflows' files, and fixes the project, in which each of them then runs.
func (v *sharpETLInvocation) find(names []string) (paths []string, err error) {
	project, err := v.open(".")
	if err != nil {
		return nil, err
	}
	v.property = project.Config.File()
	if _, err := os.Stat(v.property); err != nil {
		return nil, fmt.Errorf("there are no properties for --env %s here or in a folder above; start in the project, or name the file with --property", v.env)
	}
	setting, _, err := project.Config.Get("etl.workflow.path")
	if err != nil {
		return nil, err
	}
	root := setting.Reveal()
	if root, err = localPath(root); err != nil {
		return nil, fmt.Errorf("etl.workflow.path: %w", err)
	}
	root = project.Config.Path(root)
	files, err := folder.Find([]string{root})
	if err != nil {
		return nil, fmt.Errorf("etl.workflow.path: %w", err)
	}
	byName, known := map[string][]string{}, []string(nil)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file.Path), ".sql")
		byName[name], known = append(byName[name], file.Path), append(known, name)
	}
	for _, name := range names {
		switch found := byName[strings.TrimSpace(name)]; len(found) {
		case 0:
			return nil, fmt.Errorf("there is no %s.sql below %s%s", name, root, suggest.Hint(name, known))
		case 1:
			paths = append(paths, found[0])
		default:
			return nil, fmt.Errorf("several workflows are named %s: %s; rename all but one", name, strings.Join(found, ", "))
		}
	}
	return paths, nil
}
