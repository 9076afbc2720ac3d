package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/sql/duckdb"
)

func versionCommand(out *console) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of etl and its parts",
		Example: "  etl version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(out.stdout(), "etl      %s\ncommit   %s\ngo       %s %s/%s\nduckdb   %s\nrun log  format %d\n",
				version, commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH, duckdb.Version(), runlog.Format())
			return err
		},
	}
}

func commit() string {
	revision, suffix := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				suffix = " with changes"
			}
		}
	}
	return revision + suffix
}
