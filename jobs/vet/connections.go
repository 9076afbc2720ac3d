package vet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/parser"
)

// connection is one that an endpoint names.
type connection struct {
	name   parser.KeySetting
	system string
	// labelled says that system is the value of a key such as dbType.
	labelled bool
}

var labelKeys = [][2]string{{"dbName", "dbType"}, {"currentDb", "currentDbType"}, {"dimDb", "dimDbType"}}

// connectionOf returns no system for an endpoint that needs no connection.
func connectionOf(endpoint parser.Endpoint) connection {
	key := func(name string) (found parser.KeySetting) {
		for _, setting := range endpoint.Settings {
			if setting.Key.Name == name && !setting.Key.Inert {
				found = setting
			}
		}
		return found
	}
	for _, pair := range labelKeys {
		if label := key(pair[1]).Value; label != "" && !strings.EqualFold(label, "hive") {
			return connection{key(pair[0]), label, true}
		}
	}
	name, system := key("connectionName"), endpoint.Connector.Name
	switch {
	case endpoint.Connector.Dialect != 0 && name.Value == "":
		name = key("dbName")
	case endpoint.Connector.Dialect != 0, slices.Contains([]string{"cassandra", "sftp", "scp", "ftp"}, system):
	case strings.HasSuffix(system, "_kafka"):
		system = "kafka"
	case system == "es", strings.HasPrefix(strings.ToLower(system), "http"), strings.Contains(system, "Connector"), system == "KafkaOperation":
		system = "http"
	case strings.Contains(keyText(endpoint), "s3://"):
		system = "s3"
	default:
		return connection{}
	}
	if name.Value == "" {
		return connection{}
	}
	return connection{name: name, system: system}
}

// requireConnection reports whether the endpoint's connection, if it has one, is known to be defined.
func (w *walk) requireConnection(vars *scope, endpoint parser.Endpoint) bool {
	c := connectionOf(endpoint)
	name, nameKnown := vars.exactly(c.name.Value)
	system, systemKnown := vars.exactly(c.system)
	if !nameKnown || !systemKnown {
		return false
	} else if name == "" || system == "" {
		return true
	}
	var err error
	switch settings := w.project.Config.Sealed(); {
	case c.labelled:
		_, _, err = settings.Database(name, system)
	case endpoint.Connector.Dialect != 0 || system == "cassandra":
		_, err = settings.Connection(name, system)
	case system == "http":
		_, err = settings.HTTP(name)
	case system == "kafka" && settings.Names(name+".kafka.") == nil:
		err = fmt.Errorf("there is no kafka connection %q: add %[1]s.kafka.bootstrap.servers to %s", name, settings.File())
	default:
		err = settings.Require(name, system)
	}
	if errors.Is(err, config.ErrSealed) {
		return true
	}
	w.addWhole(c.name.Pos, err)
	return err == nil
}
