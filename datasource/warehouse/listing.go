package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// droppedName marks a folder that stays when it is dropped: an external table's partition, or a database with other files.
const droppedName = ".etl-dropped"

// partition is a folder of data files. A table without partition columns has just one.
type partition struct {
	// folder is relative to the table's, as are the names of files and clutter.
	folder string
	values datasource.Partition
	// key is the folder that etl would give the values: month=3 for the month=03 of an integer.
	key   string
	files []string
	// clutter is what other programs leave beside their files, such as _SUCCESS.
	clutter  []string
	detached bool
}

// listing is a table's partitions at one moment.
type listing []partition

func (l listing) keep(wanted func(partition) bool) listing {
	return slices.DeleteFunc(slices.Clone(l), func(p partition) bool { return !wanted(p) })
}

func (l listing) attached() listing { return l.keep(func(p partition) bool { return !p.detached }) }

// matching returns the partitions that have all values of a resolved spec.
func (l listing) matching(spec datasource.Partition) listing {
	return l.keep(func(p partition) bool {
		return !slices.ContainsFunc(spec, func(value datasource.PartitionValue) bool { return !slices.Contains(p.values, value) })
	})
}

func (l listing) among(keys map[string]bool) listing {
	return l.keep(func(p partition) bool { return keys[p.key] })
}

func (l listing) files() (names []string) {
	for _, p := range l {
		names = append(names, p.files...)
	}
	return names
}

// everything returns all that has to go for the folders to be empty.
func (l listing) everything() []string {
	names := l.files()
	for _, p := range l {
		names = append(names, p.clutter...)
	}
	return names
}

// whileStill gives use the table's partitions while no write can change them.
func (t *table) whileStill(ctx context.Context, use func(listing) error) error {
	unlock, err := t.folder().Lock(ctx)
	locked := err == nil
	if locked {
		defer unlock()
	} else if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, err := t.list()
	// Who may not lock has to find the same files before and after a moment without a commit.
	for settled := locked; !settled && err == nil; {
		before := now.files()
		if err = t.folder().AwaitWhole(ctx); err == nil {
			now, err = t.list()
		}
		settled = slices.Equal(before, now.files())
	}
	if err != nil {
		return err
	}
	if err := t.requireDefinition(); err != nil {
		return err
	}
	return use(now)
}

func (t *table) list() (listing, error) {
	root := t.folder().Path
	if err := refuseDelta(root); err != nil {
		return nil, err
	}
	var found listing
	columns := t.partitionColumns()
	var walk func(p partition) error
	walk = func(p partition) error {
		entries, err := os.ReadDir(filepath.Join(root, p.folder))
		if err != nil {
			return err
		}
		isLeaf := len(p.values) == len(columns)
		for _, entry := range entries {
			name := filepath.Join(p.folder, entry.Name())
			value, named := files.ParsePartitionFolder(entry.Name())
			switch {
			case entry.Name() == deltaLog:
				return deltaError(filepath.Join(root, p.folder))
			case isHidden(entry.Name()):
				p.detached = p.detached || entry.Name() == droppedName
				if !entry.IsDir() && (entry.Name() == droppedName || !strings.HasPrefix(entry.Name(), ".etl-")) {
					p.clutter = append(p.clutter, name)
				}
			case isLeaf && !entry.IsDir():
				p.files = append(p.files, name)
			case !isLeaf && entry.IsDir() && named && strings.EqualFold(value.Column, columns[len(p.values)].Name):
				if value, err = t.canonical(value, columns[len(p.values)]); err != nil {
					return fmt.Errorf("%s: %w", filepath.Join(root, name), err)
				}
				if err := walk(partition{folder: name, values: append(slices.Clip(p.values), value)}); err != nil {
					return err
				}
			case !entry.IsDir() || holdsData(filepath.Join(root, name)):
				return fmt.Errorf("%s does not fit a table with the partition columns %q; move it away", filepath.Join(root, name), t.PartitionBy)
			}
		}
		if isLeaf {
			p.key = files.PartitionFolder(p.values)
			found = append(found, p)
		}
		return nil
	}
	return found, walk(partition{})
}

// isHidden is Spark's rule.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// holdsData reports whether there is a visible file anywhere below folder.
func holdsData(folder string) bool {
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !isHidden(entry.Name()) && (!entry.IsDir() || holdsData(filepath.Join(folder, entry.Name())))
	})
}

// canonical spells a value as a write of it would.
func (t *table) canonical(value datasource.PartitionValue, of rows.Column) (datasource.PartitionValue, error) {
	if value.Column = of.Name; value.Null || of.Type.Kind == rows.Text {
		return value, nil
	}
	builder := rows.NewBuilder(of.Type)
	if err := rows.NewParser(of.Type, t.warehouse.config.Zone)(builder, []byte(value.Text)); err != nil {
		return value, fmt.Errorf("partition column %q: %w", of.Name, err)
	}
	value.Text, _ = rows.Cell(of.Type, builder.Finish(), 0, time.UTC)
	return value, nil
}

// resolve returns spec in the order and spelling of the table's partitions.
func (t *table) resolve(spec datasource.Partition) (datasource.Partition, error) {
	columns := t.partitionColumns()
	resolved := make(datasource.Partition, len(spec))
	for i, value := range spec {
		at := columns.Index(value.Column)
		if at < 0 {
			return nil, fmt.Errorf("%q is not among the partition columns of %s, which are %q", value.Column, t.name, t.PartitionBy)
		}
		if slices.ContainsFunc(resolved[:i], func(other datasource.PartitionValue) bool { return other.Column == columns[at].Name }) {
			return nil, fmt.Errorf("the partition names %q twice", value.Column)
		}
		var err error
		if resolved[i], err = t.canonical(value, columns[at]); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(resolved, func(a, b datasource.PartitionValue) int { return columns.Index(a.Column) - columns.Index(b.Column) })
	return resolved, nil
}

// removeEmpty removes a folder below root, and then those above it, as far as they are empty.
func removeEmpty(root, folder string) {
	for folder != "" && folder != "." && syscall.Rmdir(filepath.Join(root, folder)) == nil {
		folder = filepath.Dir(folder)
	}
}
