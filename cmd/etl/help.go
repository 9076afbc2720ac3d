package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/transformers"
)

// commandGroups are the sections of etl --help. Cobra lists the other commands last.
var commandGroups = []struct {
	title string
	names []string
}{
	{"Write jobs:", []string{"init", "check", "test", "plan", "encrypt"}},
	{"Run jobs:", []string{"run", "schedule", "forget", "replay"}},
	{"See what has happened:", []string{"history", "ui"}},
	{"SharpETL's command lines:", []string{"single-job", "batch-job"}},
}

// addHelp groups the commands of root, and has shells complete their arguments and flags.
func addHelp(root *cobra.Command) {
	root.Example = `  etl init revenue && cd revenue
  etl check && etl test
  etl run .`
	root.InitDefaultCompletionCmd()
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
	}
	completeFlag(root, "log-level", oneOf("trace", "debug", "info", "warn", "error"))
	for _, command := range root.Commands() {
		for _, group := range commandGroups {
			if slices.Contains(group.names, command.Name()) {
				command.GroupID = group.title
			}
		}
		explainArgs(command)
		switch use := command.Use; {
		case command.Name() == "completion":
			command.Example = "  source <(etl completion bash)\n  etl completion fish >~/.config/fish/completions/etl.fish"
		case strings.Contains(use, "FILE") || strings.Contains(use, "JOB") || strings.Contains(use, "FLOW"):
			command.ValidArgsFunction = cobra.FixedCompletions([]string{"sql", "conf", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
		case strings.Contains(use, "DIR"):
			command.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		default:
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		completeFlag(command, "output", oneOf("text", "json"))
		completeFlag(command, "until", stepIDs)
		completeFlag(command, "exclude-steps", stepIDs)
	}
}

// explainArgs shows what a command takes, where Cobra would only count the arguments.
func explainArgs(command *cobra.Command) {
	accepts := command.Args
	if accepts == nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if accepts(command, args) == nil {
			return nil
		}
		takes, fault := strings.TrimSpace(strings.TrimPrefix(command.Use, command.Name())), "an argument is missing"
		if len(args) > 0 {
			fault = "these arguments do not fit"
		}
		return fmt.Errorf("%s: %s takes %s, as in: %s", fault, command.Name(), cmp.Or(takes, "only flags"), firstExample(command))
	}
}

// checkFlagGroups stands in for Cobra's groups of flags, whose errors do not say what to do.
func checkFlagGroups(command *cobra.Command, _ []string) error {
	given := command.Flags().Changed
	switch {
	case given("from") != given("to"):
		return errors.New("a range needs both --from and --to")
	case given("resume") && given("new"):
		return errors.New("pass either --resume, to finish the last run, or --new, to start another")
	}
	for _, name := range []string{"name", "names"} {
		if command.Flags().Lookup(name) != nil && !given(name) && !given("file") { // --file is refused with its own advice.
			return fmt.Errorf("%s needs --%s, as in: %s", command.Name(), name, firstExample(command))
		}
	}
	return nil
}

func firstExample(command *cobra.Command) string {
	example, _, _ := strings.Cut(strings.TrimSpace(command.Example), "\n")
	return example
}

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(name, complete) // Not every command has the flag.
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func stepIDs(_ *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		if job, _, err := parser.ParseFile(args[0], transformers.Connectors); err == nil {
			for _, step := range job.Steps {
				ids = append(ids, cobra.CompletionWithDesc(table.Printable(step.ID), step.Source.Connector.Name+" to "+step.Target.Connector.Name))
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
