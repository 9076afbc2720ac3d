package spark

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

const regexColumnsKey = "spark.sql.parser.quotedRegexColumnNames"

// fixedSettings would change answers, and so can only have the value that the dialect
// implements. Any other key under spark.sql.legacy can only be false.
var fixedSettings = map[string]string{
	"spark.sql.ansi.enabled":                             "false",
	"spark.sql.caseSensitive":                            "false",
	"spark.sql.decimalOperations.allowPrecisionLoss":     "true",
	"spark.sql.function.concatBinaryAsString":            "false",
	"spark.sql.function.eltOutputAsString":               "false",
	"spark.sql.groupByAliases":                           "true",
	"spark.sql.groupByOrdinal":                           "true",
	"spark.sql.jsonGenerator.ignoreNullFields":           "true",
	"spark.sql.legacy.sizeOfNull":                        "true",
	"spark.sql.legacy.timeParserPolicy":                  "legacy",
	"spark.sql.mapKeyDedupPolicy":                        "exception",
	"spark.sql.orderByOrdinal":                           "true",
	"spark.sql.parser.escapedStringLiterals":             "false",
	"spark.sql.storeAssignmentPolicy":                    "ansi",
	"spark.sql.timestampType":                            "timestamp_ltz",
	"spark.sql.legacy.allowCastNumericToTimestamp":       "true",
	"spark.sql.legacy.allowNonEmptyLocationInCTAS":       anyValue,
	"spark.sql.legacy.createHiveTableByDefault":          anyValue,
	"spark.sql.legacy.parquet.datetimeRebaseModeInRead":  "corrected",
	"spark.sql.legacy.parquet.datetimeRebaseModeInWrite": "corrected",
	"spark.sql.legacy.parquet.int96RebaseModeInRead":     "corrected",
	"spark.sql.legacy.parquet.int96RebaseModeInWrite":    "corrected",

	"spark.sql.legacy.allowCreatingManagedTableUsingNonemptyLocation": anyValue,
}

const anyValue = "*"

// set carries out SET, and like Spark returns the key and its value.
func (e *Engine) set(ctx context.Context, set *syntax.Set) (rows.Stream, error) {
	if set.Key == "" {
		return nil, errors.New("SET without a key is not supported; name the setting")
	}
	if set.Value != nil {
		if err := e.applySetting(ctx, set.Key, strings.TrimSpace(*set.Value)); err != nil {
			return nil, err
		}
	}
	now := e.snapshot()
	value, known := now.settings[set.Key]
	if !known && set.Key == syntax.TimeZoneKey {
		value = now.zone.String()
	} else if !known {
		value = "<undefined>"
	}
	return e.embedded.Query(ctx, fmt.Sprintf(`select %s as "key", %s as "value"`, expr.Text(set.Key), expr.Text(value)))
}

// refuseSubstitution fails where Spark would write a setting's value into text.
func (e *Engine) refuseSubstitution(text string, statements []syntax.Statement) error {
	keys := slices.Sorted(maps.Keys(e.snapshot().settings))
	for _, statement := range statements {
		if set, ok := statement.(*syntax.Set); ok && set.Value != nil {
			keys = append(keys, set.Key)
		}
	}
	for _, key := range keys {
		for _, before := range []string{"${", "${hivevar:", "${hiveconf:", "${spark:", "${sparkconf:"} {
			if at := strings.Index(text, before+key+"}"); at >= 0 {
				return &sql.SyntaxError{Offset: at, Message: fmt.Sprintf("the value of SET %s cannot be used as a variable; use a step with target=variables", key)}
			}
		}
	}
	return nil
}

// onlyValue returns the value that key is fixed at.
func onlyValue(key string) (only string, fixed bool) {
	if only, fixed = fixedSettings[key]; !fixed && strings.HasPrefix(key, "spark.sql.legacy.") {
		return "false", true
	}
	return only, fixed && only != anyValue
}

// ChangesAnswers tells such a setting from those that only tune Spark.
func ChangesAnswers(key string) bool {
	_, fixed := onlyValue(key)
	return fixed || key == syntax.TimeZoneKey || key == regexColumnsKey || key == "spark.sql.sources.partitionOverwriteMode"
}

// CheckSetting refuses a value under which Spark answers otherwise than the dialect.
func CheckSetting(key, value string) error {
	if only, fixed := onlyValue(key); fixed && !strings.EqualFold(value, only) {
		return fmt.Errorf("%s=%s is not supported, as it would change answers; only %s is", key, value, only)
	}
	if key == syntax.TimeZoneKey {
		if _, ok := expr.ParseZone(value); !ok {
			return fmt.Errorf("%q is not a time zone; write one such as Europe/Berlin or +08:00", value)
		}
	}
	return nil
}

func (e *Engine) applySetting(ctx context.Context, key, value string) error {
	if err := CheckSetting(key, value); err != nil {
		return err
	}
	switch {
	case key == syntax.TimeZoneKey:
		zone, _ := expr.ParseZone(value)
		if err := e.setZone(ctx, zone); err != nil {
			return err
		}
	case !strings.Contains(key, ".") && e.config.Warn != nil:
		e.config.Warn(fmt.Sprintf("SET %s has no effect; to define ${%[1]s}, use a step with target=variables", key))
	}
	e.change(func(now *state) { now.settings = with(now.settings, key, value) })
	return nil
}

// reset undoes the SET of key, or of all keys if that is empty.
func (e *Engine) reset(ctx context.Context, key string) error {
	if (key == "" || key == syntax.TimeZoneKey) && e.snapshot().zone != e.config.Zone {
		if err := e.setZone(ctx, e.config.Zone); err != nil {
			return err
		}
	}
	e.change(func(now *state) {
		now.settings = maps.Clone(now.settings)
		maps.DeleteFunc(now.settings, func(set, _ string) bool { return key == "" || set == key })
	})
	return nil
}

func (e *Engine) setZone(ctx context.Context, zone *time.Location) error {
	statement := "reset global TimeZone"
	if zone != time.Local {
		statement = "set global TimeZone = " + sql.DuckDB.QuoteString(icuName(zone))
	}
	if _, err := e.embedded.Exec(ctx, statement); err != nil {
		return fmt.Errorf("the embedded engine does not know the time zone %s; name a region, such as Asia/Kolkata", zone)
	}
	e.change(func(now *state) { now.zone = zone })
	return nil
}

// icuName names a zone for DuckDB, which knows regions and whole hours.
func icuName(zone *time.Location) string {
	at := time.Now().In(zone)
	_, offset := at.Zone()
	if start, end := at.ZoneBounds(); !start.IsZero() || !end.IsZero() {
		return zone.String()
	}
	if offset%3600 == 0 {
		return fmt.Sprintf("Etc/GMT%+d", -offset/3600)
	}
	return at.Format("GMT-07:00")
}

// with returns a copy of m in which key has value.
func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}
