package files

import (
	"context"
	"sort"

	"github.com/etl-run/etl/datasource"
)

// selector is a source that embeds SourceKeys.
type selector interface {
	Choose(ctx context.Context, env *datasource.Env, extensions []string) ([]File, error)
}

// ChooseAll is Choose for each pass of a loop, whose sources embed SourceKeys.
func ChooseAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, extensions []string) (all []File, err error) {
	for pass, source := range datasource.SourcesOf[selector](loop) {
		chosen, err := source.Choose(ctx, env, extensions)
		if err != nil {
			return nil, loop.Blame(pass, err)
		}
		for _, file := range chosen {
			file.Pass = pass
			all = append(all, file)
		}
	}
	return all, nil
}

// Span returns where, among the files of ChooseAll, those of the passes from first to before end are.
func Span(all []File, first, end int) (from, to int) {
	start := func(pass int) int { return sort.Search(len(all), func(i int) bool { return all[i].Pass >= pass }) }
	return start(first), start(end)
}

// ReadAll is Read for a loop, of which k is the first source.
func (k *SourceKeys) ReadAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, format Reader) (datasource.Passes, error) {
	chosen, err := ChooseAll(ctx, env, loop, format.Extensions)
	if err != nil {
		return nil, err
	}
	return k.read(ctx, env, chosen, format)
}
