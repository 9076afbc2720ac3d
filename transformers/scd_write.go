package transformers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/sql"
)

// setting is a connector's key with its value, as a step would write it.
type setting struct{ key, value string }

// configure fills in a connector's source or target.
func configure[Endpoint any](endpoint Endpoint, settings []setting) error {
	keys.SetDefaults(endpoint)
	declared := keys.Of(endpoint)
	for _, s := range settings {
		key, _ := keys.Find(declared, s.key)
		if err := key.Set(endpoint, s.value); err != nil {
			return fmt.Errorf("%s: %w", s.key, err)
		}
	}
	return nil
}

func openTarget(ctx context.Context, env *datasource.Env, connector *datasource.Connector, mode datasource.WriteMode, settings []setting) (datasource.Sink, error) {
	target := connector.NewTarget()
	if err := configure(target, settings); err != nil {
		return nil, err
	}
	return target.Open(ctx, env, mode)
}

// writeQuery writes the rows of a local query to a database's sink, and closes that.
func writeQuery(ctx context.Context, engine sql.Engine, query string, sink datasource.Sink, rules relational.Rules) error {
	defer sink.Close()
	sink.(interface{ Follow(relational.Rules) }).Follow(rules)
	in, err := engine.Query(ctx, query)
	if err != nil {
		return err
	}
	_, err = sink.Write(ctx, in)
	return errors.Join(err, in.Close())
}

type snapshotGuard struct {
	AllowEmpty bool `key:"allowEmptySnapshot" help:"A full load of no rows removes every key, and is no error."`
}

// versionSettings set scd2 to SharpETL's columns. An upsert takes from them what it needs.
func versionSettings(key []string, updated, current, updateType string, guard snapshotGuard) []setting {
	return []setting{
		{"primaryKeys", strings.Join(key, ",")},
		{"sortColumn", updated},
		{"validFromColumn", startTime},
		{"validToColumn", endTime},
		{"currentColumn", current},
		{"closeMissing", strconv.FormatBool(updateType == fullLoad)},
		{"allowEmptySnapshot", strconv.FormatBool(guard.AllowEmpty)},
	}
}

// columnMap is a JSON object from names of columns to other names, or to types.
type columnMap struct{ values map[string]string }

func (m *columnMap) UnmarshalText(text []byte) error {
	if err := json.Unmarshal(text, &m.values); err != nil {
		return fmt.Errorf(`it has to be a JSON object of texts, such as {"id":"int"}: %w`, err)
	}
	return nil
}

func (m *columnMap) names() []string { return slices.Sorted(maps.Keys(m.values)) }
