package parser

import (
	"os"
	"strings"
	"time"

	"github.com/etl-run/etl/sql"
)

// kind holds every difference between job= and workflow= files.
type kind struct {
	dialect sql.Dialect
	zone    func() *time.Location
	// forgiving makes a key that is unknown, repeated or out of place a warning.
	forgiving                   bool
	explicitOverwrite           bool
	refreshAppends              bool
	javaValues                  bool
	impliedStart, stampVariable string
	// keepsSources are the types whose files deleteSource leaves alone.
	keepsSources []string
	keyDefaults  []keyDefault
}

// keyDefault applies where the connector declares the key and the file does not set it.
type keyDefault struct {
	role role
	// connector is empty for all of them.
	connector, key, value string
}

var kinds = map[string]kind{
	"job": {
		dialect:           sql.DuckDB,
		zone:              func() *time.Location { return time.UTC },
		explicitOverwrite: true,
	},
	"workflow": {
		dialect:        sql.Spark,
		zone:           machineZone,
		forgiving:      true,
		refreshAppends: true,
		javaValues:     true,
		impliedStart:   "2022-01-01",
		stampVariable:  "dt",
		keepsSources:   []string{"csv", "json", "excel", "sftp", "mount", "compresstar"},
		keyDefaults: []keyDefault{
			{asSource, "hdfs", "includeFileName", "false"},
			{asSource, "sftp", "timeZone", "GMT+8"},
			{asSource, "mount", "timeZone", "GMT+8"},
			{asSource, "", "allowNoFiles", "true"},
			{asSource, "", "includeFileName", "true"},
			{asSource, "", "sparkTypes", "true"},
			{asSource, "csv", "sep", ","},
			{asSource, "excel", "inferSchema", "false"},
			{asSource, "excel", "treatEmptyValuesAsNulls", "true"},
			{asSource, "http", "result", "text"},
			{asSource, "http_file", "fileDir", "/tmp"},
			{asTarget, "", "createTable", "false"},
			{asTarget, "", "onNewColumn", "ignore"},
			{asTarget, "mysql", "allowNoKey", "true"},
			{asTarget, "csv", "header", "true"},
		},
	},
}

// machineZone returns the local zone under its IANA name, which database sessions need.
func machineZone() *time.Location {
	name, isSet := os.LookupEnv("TZ")
	if !isSet {
		name, _ = os.Readlink("/etc/localtime") // no link leaves the zone nameless
	}
	if _, below, found := strings.Cut(name, "zoneinfo/"); found {
		name = below
	}
	if zone, err := time.LoadLocation(strings.TrimPrefix(name, ":")); err == nil && (isSet || name != "") {
		return zone
	}
	return time.Local
}
