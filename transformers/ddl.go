package transformers

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var ddl = &datasource.Connector{
	Name:      "DDL",
	Summary:   "Runs the SQL files below a folder on a database or the warehouse, in the order of their paths.",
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
	forHive        = lazy.Regexp(`(?i)(^|[^a-z])hive`)
	forYellowbrick = lazy.Regexp(`yb|agg`)
)

func (s *ddlSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.run(ctx, env))
}

// Validate allows the dbType hive.
func (s *ddlSource) Validate(datasource.WriteMode) error { return nil }

// ddlFile is a file to run, on the warehouse or else on the connection.
type ddlFile struct {
	path    string
	forHive bool
}

func (s *ddlSource) run(ctx context.Context, env *datasource.Env) error {
	files, err := s.choose(env)
	if err != nil {
		return fmt.Errorf("ddlPath: %w", err)
	}
	dialects := map[bool]sql.Dialect{true: sql.Spark}
	connects := slices.ContainsFunc(files, func(file ddlFile) bool { return !file.forHive })
	if connects {
		connector, _, err := s.find(env)
		if err != nil {
			return err
		}
		dialects[false] = connector.Dialect
	}
	for _, file := range files { // before any runs
		if _, err := readDDL(file.path, dialects[file.forHive]); err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
	}
	executors := map[bool]func(context.Context, string) (int64, error){true: func(ctx context.Context, script string) (int64, error) {
		engine, err := env.Spark()
		if err != nil {
			return 0, err
		}
		return engine.Exec(ctx, script)
	}}
	if connects {
		session, err := s.open(ctx, env)
		if err != nil {
			return err
		}
		defer session.Close()
		executors[false] = session.Execute
	}
	for _, file := range files {
		script, err := readDDL(file.path, dialects[file.forHive])
		if err == nil {
			_, err = executors[file.forHive](ctx, script)
		}
		if fault, ok := errors.AsType[*sql.SyntaxError](err); ok { // Its offset is none in the step's SQL.
			return fmt.Errorf("%s:%d: %s", file.path, 1+strings.Count(script[:min(fault.Offset, len(script))], "\n"), err.Error())
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
		env.Log.Info("ran", "file", file.path)
	}
	return nil
}

func (s *ddlSource) choose(env *datasource.Env) (files []ddlFile, err error) {
	root := env.Resolve(s.Path)
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []ddlFile{{root, s.isHive()}}, err
	}
	names, err := visibleFiles(root)
	if err != nil {
		return nil, err
	}
	runs, rule := isSQLFile, "its name ends in neither .sql nor .ddl"
	switch {
	case s.isHive() && slices.ContainsFunc(names, forHive().MatchString):
		runs, rule = forHive().MatchString, "other files have hive in their paths, and it has not"
	case strings.EqualFold(s.DBType, yellowbrick) && slices.ContainsFunc(names, func(name string) bool { return forYellowbrick().MatchString(name) && !forHive().MatchString(name) }):
		runs, rule = forYellowbrick().MatchString, "other files have yb or agg in their paths, and it has not"
	}
	for _, name := range names {
		if runs(name) || forHive().MatchString(name) {
			files = append(files, ddlFile{filepath.Join(root, name), s.isHive() || forHive().MatchString(name)})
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
