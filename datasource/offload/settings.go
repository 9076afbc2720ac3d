package offload

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
)

// The settings that say what the cluster can reach.
const (
	SharedPathsKey = "etl.spark.sharedPaths"
	JDBCKey        = "etl.spark.jdbc"
)

// Shares reports whether the cluster has each of the absolute paths as this machine does.
func Shares(env *datasource.Env, paths ...string) (bool, error) {
	list, _, err := env.Settings.Get(SharedPathsKey)
	var folders []string
	for name := range strings.SplitSeq(list.Reveal(), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		folder := env.Settings.Path(name)
		// A path may have had its links followed.
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folders = append(folders, resolved)
		}
		folders = append(folders, folder)
	}
	for _, path := range paths {
		inside := false
		for _, folder := range folders {
			relative, err := filepath.Rel(folder, path)
			inside = inside || err == nil && filepath.IsLocal(relative)
		}
		if !inside {
			Decline(env, "%s is not under %s", path, SharedPathsKey)
			return false, err
		}
	}
	return true, err
}

// UsesJDBC reports whether the cluster may connect to databases.
func UsesJDBC(env *datasource.Env) (bool, error) {
	value, given, err := env.Settings.Get(JDBCKey)
	if !given {
		return err == nil, err
	}
	on, err := strconv.ParseBool(value.Reveal())
	if err != nil {
		return false, fmt.Errorf("%s has to be true or false", JDBCKey)
	}
	return on, nil
}
