package transformers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

var jobDependencyCheck = &datasource.Connector{
	Name:      "JobDependencyCheck",
	Summary:   "Ends the run with exit code 75 unless other jobs are ready for it, by the rule of dependsOn.",
	NewSource: func() datasource.Source { return &dependencySource{} },
}

type dependencySource struct {
	Dependencies []string `key:"dependencies" required:"true" help:"The jobs to check."`
	JobName      string   `key:"jobName" inert:"true"`
}

func (s *dependencySource) Validate(datasource.WriteMode) error {
	if len(s.Dependencies) == 0 {
		return errors.New("dependencies names no job")
	}
	return nil
}

func (s *dependencySource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	var laggards []string
	for _, job := range s.Dependencies {
		lack, err := env.Past.Lacks(ctx, job)
		if err != nil {
			return nil, err
		}
		if lack != "" {
			laggards = append(laggards, job+" "+lack)
		}
	}
	if laggards != nil {
		return nil, fmt.Errorf("%s; %w", strings.Join(laggards, ", and "), datasource.ErrNotReady)
	}
	return noResult(nil)
}
