package transformers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

var zipFiles = &datasource.Connector{
	Name:      "ZipFiles",
	Summary:   "Moves files of one folder into a zip archive, chosen by a range of names or of modification times.",
	NewSource: func() datasource.Source { return &zipSource{} },
	HasEffect: true,
}

type zipSource struct {
	Folder    keys.Path    `key:"fileBasePath" required:"true" help:"The folder of the files. Its subfolders are left alone."`
	Starts    []string     `key:"fileStart" required:"true" help:"The first name of each range; a file's name has to be as long. With filterByLastModified, a time."`
	Ends      []string     `key:"fileEnd" required:"true" help:"The name, or time, before which each range ends."`
	ZipFolder keys.Path    `key:"zipFilePath" required:"true" help:"The folder of the archives, which is created if it is missing."`
	ZipNames  []string     `key:"zipFileName" required:"true" help:"One archive for all ranges, or one for each. A name that is taken gets a number, as in a-2.zip."`
	Pattern   keys.Pattern `key:"fileNamePattern" help:"A regular expression that the whole name has to match. It is required with filterByLastModified."`
	ByTime    bool         `key:"filterByLastModified" default:"false" help:"The ranges are of modification times, in the job's zone unless they have an offset."`
}

func (s *zipSource) Validate(datasource.WriteMode) error {
	badName := slices.IndexFunc(s.ZipNames, func(name string) bool { return name != filepath.Base(name) || !filepath.IsLocal(name) || name == "." })
	switch {
	case len(s.Starts) == 0 || len(s.Starts) != len(s.Ends):
		return fmt.Errorf("fileStart has %d items and fileEnd has %d; give each range a start and an end", len(s.Starts), len(s.Ends))
	case len(s.ZipNames) != 1 && len(s.ZipNames) != len(s.Starts):
		return fmt.Errorf("zipFileName has %d names; give one, or one for each of the %d ranges", len(s.ZipNames), len(s.Starts))
	case badName >= 0:
		return fmt.Errorf("zipFileName: %q is not a file's name; the folder belongs in zipFilePath", s.ZipNames[badName])
	case s.ByTime && s.Pattern == "":
		return errors.New("filterByLastModified needs a fileNamePattern; .* chooses every file")
	}
	_, err := s.selections(time.UTC)
	return err
}

// selection is one range, and the archive that takes its files.
type selection struct {
	archive string
	named   func(name string) bool
	// from and to are zero for a range of names.
	from, to time.Time
}

func (s selection) has(file fs.FileInfo) bool {
	return s.named(file.Name()) && (s.to.IsZero() || !file.ModTime().Before(s.from) && file.ModTime().Before(s.to))
}

func (s *zipSource) selections(zone *time.Location) ([]selection, error) {
	pattern, err := wholeName(cmp.Or(s.Pattern, "(?s).*"))
	if err != nil {
		return nil, err
	}
	selections := make([]selection, len(s.Starts))
	for i, start := range s.Starts {
		chosen, end := &selections[i], s.Ends[i]
		chosen.archive, chosen.named = s.ZipNames[i%len(s.ZipNames)], func(name string) bool {
			inRange := s.ByTime || utf8.RuneCountInString(name) == utf8.RuneCountInString(start) && start <= name && name < end
			// An earlier archive in the same folder stays as it is.
			return inRange && pattern.MatchString(name) && !slices.ContainsFunc(s.ZipNames, func(archive string) bool { return isArchive(name, archive) })
		}
		empty := start >= end
		if s.ByTime {
			var endErr error
			chosen.from, err = parseMoment(start, zone)
			if chosen.to, endErr = parseMoment(end, zone); cmp.Or(err, endErr) != nil {
				return nil, cmp.Or(err, endErr)
			}
			empty = !chosen.from.Before(chosen.to)
		}
		if empty {
			return nil, fmt.Errorf("the range from %s to %s is empty; fileEnd has to come after fileStart", start, end)
		}
	}
	return selections, nil
}

func parseMoment(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.DateTime, time.DateOnly, time.DateTime + "Z07:00"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write it like 2024-03-01 08:30:00", text)
}

func (s *zipSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.run(ctx, env))
}

func (s *zipSource) run(ctx context.Context, env *datasource.Env) error {
	selections, err := s.selections(env.Zone)
	if err != nil {
		return err
	}
	folder, err := openSwept(env.Resolve(s.Folder), env.Log)
	if folder == nil {
		return err
	}
	defer folder.Close()
	files, err := folder.files(ctx, func(name string) bool {
		return slices.ContainsFunc(selections, func(s selection) bool { return s.named(name) })
	})
	if err != nil {
		return err
	}
	// A file that two ranges have goes with the first.
	byArchive := map[string][]fs.FileInfo{}
	for _, file := range files {
		if i := slices.IndexFunc(selections, func(s selection) bool { return s.has(file) }); i >= 0 {
			byArchive[selections[i].archive] = append(byArchive[selections[i].archive], file)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.ZipNames))) {
		if byArchive[name] == nil {
			env.Log.Info("no file is in the range, so there is no archive", "archive", name)
		} else if err := folder.moveToArchive(ctx, byArchive[name], filepath.Join(env.Resolve(s.ZipFolder), name)); err != nil {
			return err
		}
	}
	return nil
}
