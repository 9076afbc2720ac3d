package transformers

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var ddl = &datasource.Connector{
	Name:      "DDL",
	Summary:   "Runs the SQL files below a folder on a database, in the order of their paths.",
	NewSource: func() datasource.Source { return &ddlSource{} },
	HasEffect: true,
	Transient: databaseTransient,
}

type ddlSource struct {
	labelledDatabase
	Path keys.Path `key:"ddlPath" default:"/user/hive/sharp-etl/ddl" help:"A folder of .sql and .ddl files, or one file."`
}

const maxDDLSize = 16 << 20

// SharpETL tells by its path which system a file is for. The word archive does not count.
var (
	forHive        = regexp.MustCompile(`(?i)(^|[^a-z])hive`)
	forYellowbrick = regexp.MustCompile(`yb|agg`)
)

func (s *ddlSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.run(ctx, env))
}

func (s *ddlSource) run(ctx context.Context, env *datasource.Env) error {
	connector, _, err := s.find(env)
	if err != nil {
		return err
	}
	files, err := s.choose(env)
	if err != nil {
		return fmt.Errorf("ddlPath: %w", err)
	}
	for _, file := range files { // before any runs
		if _, err := readDDL(file, connector.Dialect); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	session, err := s.open(ctx, env)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, file := range files {
		script, err := readDDL(file, connector.Dialect)
		if err == nil {
			_, err = session.Execute(ctx, script)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		env.Log.Info("ran", "file", file)
	}
	return nil
}

func (s *ddlSource) choose(env *datasource.Env) (files []string, err error) {
	root := env.Resolve(s.Path)
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	names, err := visibleFiles(root)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, forHive.MatchString); i >= 0 {
		return nil, fmt.Errorf("%s is for Hive, going by its path, and %w; move it away, or name a folder below", names[i], errHive)
	}
	runs, rule := isSQLFile, "its name ends in neither .sql nor .ddl"
	if strings.EqualFold(s.DBType, yellowbrick) && slices.ContainsFunc(names, forYellowbrick.MatchString) {
		runs, rule = forYellowbrick.MatchString, "other files have yb or agg in their paths, and it has not"
	}
	for _, name := range names {
		if runs(name) {
			files = append(files, filepath.Join(root, name))
		} else {
			env.Log.Warn("a file is left out: "+rule, "file", name)
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no .sql or .ddl file", root)
	}
	return files, nil
}

func isSQLFile(name string) bool {
	return slices.Contains([]string{".sql", ".ddl"}, strings.ToLower(path.Ext(name)))
}

// visibleFiles returns the paths below root, relative to it and in order.
func visibleFiles(root string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func readDDL(file string, dialect sql.Dialect) (string, error) {
	if info, err := os.Stat(file); err == nil && (info.Size() > maxDDLSize || !info.Mode().IsRegular()) {
		return "", fmt.Errorf("it has to be a file of at most %d MB", maxDDLSize>>20)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	script := strings.TrimPrefix(string(text), "\ufeff")
	_, err = dialect.Split(script)
	return script, err
}
