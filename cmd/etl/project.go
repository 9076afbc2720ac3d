package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs"
)

// projectFlags choose a project's settings.
type projectFlags struct {
	env, property, engine string
	sets                  []string
}

func (f *projectFlags) register(set *pflag.FlagSet) {
	set.StringVar(&f.env, "env", config.DefaultEnv, "the `name` of the environment; each has its own finished windows, and may have application-NAME.properties")
	set.StringVar(&f.property, "property", "", "take the settings from this `file`, and its folder as the project")
	set.StringArrayVar(&f.sets, "set", nil, "override a setting of the project, as `key=value`")
}

// engineFlag is for the commands that run jobs.
func (f *projectFlags) engineFlag(set *pflag.FlagSet) {
	set.StringVar(&f.engine, "engine", "", "run local SQL on this `engine`: embedded, or spark for the cluster at etl.spark.url (default: etl.engine)")
}

// open loads the project of a job file or folder.
func (f *projectFlags) open(near string) (*jobs.Project, error) {
	settings, err := f.settings(near)
	if err != nil {
		return nil, err
	}
	return jobs.NewProject(settings)
}

func (f *projectFlags) settings(near string) (*config.Config, error) {
	file, err := config.Locate(near, f.env)
	if f.property != "" {
		if file, err = localPath(f.property); err == nil {
			_, err = os.Stat(file)
		}
		if err != nil {
			return nil, fmt.Errorf("--property: %w", err)
		}
		file, err = filepath.Abs(file)
	}
	if err != nil {
		return nil, err
	}
	sets := f.sets
	if f.engine != "" {
		sets = append(slices.Clip(sets), "etl.engine="+f.engine)
	}
	return config.LoadFile(file, sets, os.Environ())
}

// localPath takes a path or a file: URL.
func localPath(text string) (string, error) {
	scheme, rest, _ := strings.Cut(text, ":")
	switch {
	case strings.EqualFold(scheme, "file"):
		return url.PathUnescape(strings.TrimPrefix(strings.TrimPrefix(rest, "//"), "localhost"))
	case strings.HasPrefix(rest, "/"):
		return "", errors.New("only a file on this machine can be read; copy it here")
	}
	return text, nil
}
