package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/parser"
)

//go:embed starter
var starter embed.FS

const nextCommands = `
Next:
%s  etl check && etl test
  etl run jobs/daily_revenue.sql --until orders
  etl run .
  etl schedule . --ui 127.0.0.1:8417
`

func initCommand(out *console) *cobra.Command {
	var now string
	command := &cobra.Command{
		Use:   "init DIR",
		Short: "Start a project with one job and its test",
		Long: `Start a project with one job and its test.

The job works on files alone, which hold the orders of the last three days.
No file is overwritten: if one is in the way, none is written. A .gitignore that is there is left as it is.`,
		Example: `  etl init revenue
  etl init .`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) (err error) {
			today := time.Now().UTC()
			if now != "" {
				if today, err = parser.ParseTime(now, time.UTC); err != nil {
					return fmt.Errorf("--now: %w", err)
				}
			}
			return initProject(out, args[0], recentDays(today))
		},
	}
	command.Flags().StringVar(&now, "now", "", "take this `time` as the present")
	return command
}

// recentDays moves the starter's three days to just before today, so that the first run has no years to catch up on.
func recentDays(today time.Time) *strings.Replacer {
	ago := func(days int) string { return today.AddDate(0, 0, -days).Format(time.DateOnly) }
	return strings.NewReplacer("2024-03-01", ago(3), "2024-03-02", ago(2), "2024-03-03", ago(1))
}

func initProject(out *console, dir string, dates *strings.Replacer) error {
	var names, taken []string
	// Under its real name, the file would also hide files from this repository.
	pathOf := func(name string) string {
		return filepath.Join(dir, strings.Replace(strings.TrimPrefix(name, "starter/"), "gitignore", ".gitignore", 1))
	}
	_ = fs.WalkDir(starter, "starter", func(name string, entry fs.DirEntry, _ error) error { // Embedded files can be read.
		switch _, err := os.Lstat(pathOf(name)); {
		case entry.IsDir():
		case err != nil:
			names = append(names, name)
		case entry.Name() == "gitignore":
			out.log.Warn("the .gitignore is left as it is; add .etl/, etl.key and output/ to it")
		default:
			taken = append(taken, pathOf(name))
		}
		return nil
	})
	if len(taken) > 0 {
		return fmt.Errorf("nothing is written, as that would overwrite %s; name another folder", strings.Join(taken, ", "))
	}
	for _, name := range names {
		content, _ := starter.ReadFile(name)
		if err := createFile(pathOf(name), []byte(dates.Replace(string(content)))); err != nil {
			return failure{err}
		}
		fmt.Fprintln(out.stdout(), "created", pathOf(name))
	}
	enter := ""
	if dir = filepath.Clean(dir); strings.ContainsAny(dir, " \t'\"$&;()<>|*?#`\\") {
		enter = "  cd '" + strings.ReplaceAll(dir, "'", `'\''`) + "'\n"
	} else if dir != "." {
		enter = "  cd " + dir + "\n"
	}
	_, err := fmt.Fprintf(out.stdout(), nextCommands, enter)
	return err
}

func createFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
