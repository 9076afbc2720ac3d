package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/sql"
)

const (
	redactionKey  = "spark.sql.redaction.string.regex"
	checkpointKey = "spark.checkpoint.dir"
	patternsKey   = "spark.sql.parser.quotedRegexColumnNames"
	maxPatterns   = 100
)

// dialectSettings make Spark 4 answer as Spark 3.3 does, whatever the cluster's defaults.
var dialectSettings = map[string]string{
	patternsKey:                                               "false",
	"spark.sql.ansi.enabled":                                  "false",
	"spark.sql.caseSensitive":                                 "false",
	"spark.sql.timestampType":                                 "TIMESTAMP_LTZ",
	"spark.sql.legacy.timeParserPolicy":                       "LEGACY",
	"spark.sql.legacy.negativeIndexInArrayInsert":             "true",
	"spark.sql.legacy.consecutiveStringLiterals.enabled":      "true",
	"spark.sql.legacy.javaCharsets":                           "true",
	"spark.sql.legacy.codingErrorAction":                      "true",
	"spark.sql.legacy.disableMapKeyNormalization":             "true",
	"spark.sql.legacy.ctePrecedencePolicy":                    "CORRECTED",
	"spark.sql.parser.escapedStringLiterals":                  "false",
	"spark.sql.sources.partitionOverwriteMode":                "dynamic",
	"hive.exec.dynamic.partition.mode":                        "nonstrict",
	"spark.sql.execution.arrow.useLargeVarTypes":              "false",
	"spark.sql.legacy.decimal.retainFractionDigitsOnTruncate": "true",
	"spark.sql.legacy.raiseErrorWithoutErrorClass":            "true",
	"spark.sql.json.enablePartialResults":                     "false",
	"spark.sql.legacy.percentileDiscCalculation":              "true",
	"spark.sql.debug.maxToStringFields":                       "10000",
	// Spark would expand ${env:X} inside the value of a variable.
	"spark.sql.variable.substitute": "false",
}

func (e *Engine) setUp(ctx context.Context) error {
	own, err := e.session.get(ctx, redactionKey, checkpointKey)
	if err != nil {
		return err
	}
	e.reliable = own[checkpointKey] != ""
	if pattern := own[redactionKey]; pattern != "" {
		e.redacted = append(e.redacted, pattern)
	}
	settings := maps.Clone(dialectSettings)
	settings[zoneKey] = zoneID(e.config.Zone)
	settings[redactionKey] = strings.Join(e.redacted, "|")
	return e.session.set(ctx, settings)
}

// reliedOn are the dialectSettings without which values and types that etl writes into SQL would be misread.
var reliedOn = []string{"spark.sql.parser.escapedStringLiterals", "spark.sql.timestampType"}

type generatedKey struct{}

// Generated marks the SQL that runs with the result as etl's own, whose quoted names are never patterns.
func Generated(ctx context.Context) context.Context {
	return context.WithValue(ctx, generatedKey{}, true)
}

// underSettings has work run script, and tells it whether that is under a setting that passes with it.
// As in SharpETL, a script with a name such as `(a|b)?+.+` has its quoted names read as patterns.
func (e *Engine) underSettings(ctx context.Context, script string, work func(passing bool) error) (err error) {
	patterns, sets := e.patterns.Load(), false
	code := sql.Spark.Code(script)
	for i, token := range code {
		patterns = patterns || token.Kind == sql.QuotedName && strings.Contains(token.Text, "+.+")
		sets = sets || (i == 0 || code[i-1].Is(";")) && (token.Is("set") || token.Is("reset"))
	}
	if patterns = patterns && ctx.Value(generatedKey{}) == nil; patterns == e.patterns.Load() {
		err = work(false)
	} else {
		err = e.With(ctx, map[string]string{patternsKey: strconv.FormatBool(patterns)}, func() error { return work(true) })
	}
	if err != nil || !sets {
		return err
	}
	return e.noteSettings(ctx)
}

// noteSettings follows a script that has changed some.
func (e *Engine) noteSettings(ctx context.Context) error {
	now, err := e.session.get(ctx, append([]string{zoneKey, patternsKey}, reliedOn...)...)
	if err != nil {
		return err
	}
	e.zoneMoved.Store(now[zoneKey] != zoneID(e.config.Zone))
	e.patterns.Store(strings.EqualFold(now[patternsKey], "true"))
	for _, key := range reliedOn {
		if !strings.EqualFold(now[key], dialectSettings[key]) {
			return fmt.Errorf("%s has to stay %s, which etl's own SQL relies on", key, dialectSettings[key])
		}
	}
	return nil
}

// zoneID names a zone for Java. Of a machine's zone that has no name, only the present offset is known.
func zoneID(zone *time.Location) string {
	if zone.String() == "Local" {
		return time.Now().In(zone).Format("Z07:00")
	}
	return zone.String()
}

// requestValues matches the options and parameters in a request as Spark prints it for its UI and
// event log.
const requestValues = `(?<=\b(?:value|string): ")(?:[^"\\]++|\\.)*+`

// conceal has Spark redact values in the plans that it prints. It logs the
// pattern too, which therefore tells only a value's first letters and length.
func (e *Engine) conceal(ctx context.Context, values ...string) error {
	e.redaction.Lock()
	defer e.redaction.Unlock()
	patterns := slices.Clone(e.redacted)
	for _, value := range values {
		letters := []rune(value)
		shown := min(len(letters)/4, 3)
		if pattern := fmt.Sprintf("%s(?s:.{%d})", regexp.QuoteMeta(string(letters[:shown])), len(letters)-shown); !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	if len(patterns) == len(e.redacted) {
		return nil
	}
	if excess := len(patterns) - maxPatterns; excess > 0 { // A loop may bring any number. The first two are requestValues and the cluster's own.
		patterns = slices.Delete(patterns, 2, 2+excess)
	}
	err := e.session.set(ctx, map[string]string{redactionKey: strings.Join(patterns, "|")})
	if err == nil {
		e.redacted = patterns
	}
	return err
}

// asSetting recognises set `key` = `value`, the form in which a conf block arrives.
func asSetting(statement string) (key, value string, ok bool) {
	tokens, _ := sql.Spark.Lex(statement) // It has been split, so it lexes.
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	if len(tokens) != 4 || !tokens[0].Is("set") || tokens[1].Kind != sql.QuotedName || !tokens[2].Is("=") || tokens[3].Kind != sql.QuotedName {
		return "", "", false
	}
	return strings.ReplaceAll(tokens[1].Body(), "``", "`"), strings.ReplaceAll(tokens[3].Body(), "``", "`"), true
}

// apply keeps a setting out of SQL text, since it may be a key to the storage.
func (e *Engine) apply(ctx context.Context, key, value string) error {
	err := e.session.set(ctx, map[string]string{key: value})
	if f, ok := errors.AsType[*failure](err); ok && strings.Contains(f.message, "Cannot modify the value of") {
		e.config.Warn(key + " has no effect, since it is fixed when the Spark Connect server starts")
		return nil
	}
	return err
}
