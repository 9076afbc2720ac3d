package main

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etl-run/etl/internal/testserver"
)

// TestEngines runs each script on both engines, which so have to give the same rows. $ETL_ENGINE
// names the engine. In the files, @UNIQUE@ stands for a name that is new to the cluster's catalogue.
func TestEngines(t *testing.T) {
	for _, engine := range []string{"embedded", "spark"} {
		t.Run(engine, func(t *testing.T) {
			var url string
			if engine == "spark" {
				url = testserver.Spark(t)
			}
			runScripts(t, "engines", func(env *testscript.Env) error {
				env.Setenv("ETL_ENGINE", engine)
				env.Setenv("ETL_SPARK_URL", url)
				// At the end of a pattern, it lets anything match on the embedded engine.
				env.Setenv("ON_SPARK", map[string]string{"embedded": "|"}[engine])
				env.Setenv("BAD_CONF_EXIT", map[string]string{"embedded": "2", "spark": "1"}[engine])
				return replaceInFiles(env.WorkDir, "@UNIQUE@", "t_"+strings.ToLower(rand.Text()[:12]))
			})
		})
	}
}
