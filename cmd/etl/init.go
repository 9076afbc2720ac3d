package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

//go:embed starter
var starter embed.FS

const nextCommands = `
Next:
%s  etl test
  etl run jobs/daily_revenue.sql --until orders
  etl run jobs/daily_revenue.sql --from 2024-03-01 --to 2024-03-04
  etl history
`

func initCommand(out *console) *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Start a project with one job and its test",
		Long: `Start a project with one job and its test.

The job works on files alone. No file is overwritten: if one is in the way, none is written.
A .gitignore that is there is left as it is.`,
		Example: `  etl init revenue
  etl init .`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder for the project, as in: etl init revenue")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return initProject(out, args[0]) },
	}
}

func initProject(out *console, dir string) error {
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
		if err := createFile(pathOf(name), content); err != nil {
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
