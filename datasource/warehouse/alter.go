package warehouse

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/sql/spark/syntax"
)

func (t *table) truncate(ctx context.Context, st *syntax.Truncate) error {
	if t.External {
		return errors.New("an external table cannot be truncated; use delete or insert overwrite")
	}
	spec, err := t.specOf(st.Partition, false)
	if err != nil {
		return err
	}
	_, err = t.commit(ctx, write{obsolete: func(now listing, _ map[string]bool) ([]string, error) {
		return now.matching(spec).everything(), nil
	}})
	return err
}

func (t *table) addColumns(ctx context.Context, st *syntax.AddColumns) error {
	added, err := declare(st.Columns)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(added, func(c column) bool { return c.NotNull }) {
		return errors.New("a new column is NULL in the old rows; leave out not null")
	}
	// As in Spark, they come before partition columns that stand last.
	end := len(t.Columns)
	for !t.KeepsOrder && slices.Contains(t.PartitionBy, t.Columns[end-1].Name) {
		end--
	}
	next := t.definition
	next.Columns = slices.Concat(t.Columns[:end], added, t.Columns[end:])
	_, err = t.commit(ctx, write{define: &next})
	return err
}

func (t *table) addPartitions(ctx context.Context, st *syntax.AddPartitions) error {
	var specs []datasource.Partition
	for _, p := range st.Partitions {
		spec, err := t.specOf(p.Values, false)
		if err != nil {
			return err
		}
		if len(spec) != len(t.PartitionBy) {
			return fmt.Errorf("a new partition needs a value for each of %q", t.PartitionBy)
		}
		path, _ := localPath(p.Location)
		if own := filepath.Join(t.folder().Path, files.PartitionFolder(spec)); p.Location != "" && filepath.Clean(path) != own {
			return fmt.Errorf("a partition cannot have a location of its own; put its files in %s", own)
		}
		specs = append(specs, spec)
	}
	return t.attach(ctx, specs, func(now listing) (chosen listing, err error) {
		for _, spec := range specs {
			// Files that another program has put there are what the statement is for.
			if found := now.matching(spec).attached(); len(found) > 0 && !st.IfNotExists && !t.External {
				return nil, fmt.Errorf("the partition %s exists already; add if not exists", spec)
			}
			chosen = append(chosen, now.matching(spec)...)
		}
		return chosen, nil
	})
}

// attach brings back the dropped ones among the chosen partitions, and makes those of specs that are missing.
func (t *table) attach(ctx context.Context, specs []datasource.Partition, choose func(listing) (listing, error)) error {
	_, err := t.commit(ctx, write{obsolete: func(now listing, _ map[string]bool) (marks []string, err error) {
		chosen, err := choose(now)
		for _, p := range chosen {
			if p.detached {
				marks = append(marks, filepath.Join(p.folder, droppedName))
			}
		}
		for _, spec := range specs {
			if err == nil && len(now.matching(spec)) == 0 {
				err = durable.MakeFolder(filepath.Join(t.folder().Path, files.PartitionFolder(spec)), 0o777)
			}
		}
		return marks, err
	}})
	return err
}

// repair has little to do, as every folder counts as a partition until it is dropped.
func (t *table) repair(ctx context.Context, st *syntax.Repair) error {
	if len(t.PartitionBy) == 0 {
		return errors.New("it has no partition columns, so there is nothing to repair")
	}
	if !st.Add {
		return nil
	}
	return t.attach(ctx, nil, func(now listing) (listing, error) { return now, nil })
}

func (t *table) alterDropPartitions(ctx context.Context, st *syntax.DropPartitions) error {
	choose := func(now listing) (chosen listing, err error) {
		for _, p := range st.Partitions {
			spec, err := t.specOf(p.Values, false)
			if err != nil {
				return nil, err
			}
			found := now.attached().matching(spec)
			if len(spec) == 0 || len(found) == 0 && !st.IfExists {
				return nil, fmt.Errorf("it has no partition %s; add if exists", spec)
			}
			chosen = append(chosen, found...)
		}
		return chosen, nil
	}
	if !t.External {
		return t.dropPartitions(ctx, choose)
	}
	var marks []string
	err := t.whileStill(ctx, func(now listing) error {
		chosen, err := choose(now)
		for _, p := range chosen {
			marks = append(marks, filepath.Join(p.folder, droppedName))
		}
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(marks)
	_, err = t.commit(ctx, write{marks: slices.Compact(marks)})
	return err
}
