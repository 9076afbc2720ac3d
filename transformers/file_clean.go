package transformers

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

var fileClean = &datasource.Connector{
	Name:      "FileClean",
	Summary:   "Deletes the files of one folder whose names match. DeleteFile is another name for it.",
	NewSource: func() datasource.Source { return &cleanSource{} },
	HasEffect: true,
}

type cleanSource struct {
	Folder  keys.Path    `key:"filePath" required:"true" help:"The folder. Its subfolders are left alone."`
	Pattern keys.Pattern `key:"fileNamePattern" required:"true" help:"A regular expression that the whole name has to match."`
}

func (s *cleanSource) Validate(datasource.WriteMode) error {
	_, err := wholeName(s.Pattern)
	return err
}

func (s *cleanSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	pattern, _ := wholeName(s.Pattern) // validated
	folder, err := openSwept(env.Resolve(s.Folder), env.Log)
	if folder == nil {
		return noResult(err)
	}
	defer folder.Close()
	files, err := folder.files(ctx, pattern.MatchString)
	if err != nil {
		return nil, err
	}
	if files == nil {
		env.Log.Info("no file's whole name matches fileNamePattern", "folder", folder.Name())
	}
	for _, file := range files {
		if err := folder.delete(ctx, file.Name()); err != nil {
			return nil, err
		}
	}
	return noResult(nil)
}
