// Package transformers holds what may follow source=transformation. Each
// transformer is a connector, chosen by its className.
package transformers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/all"
	"github.com/etl-run/etl/internal/suggest"
)

// BuiltIn are in the order of the reference page. A Name is the last segment of
// the Java class, with or without the suffix Transformer.
var BuiltIn = []*datasource.Connector{
	httpTransformer,
	jdbcResultSet,
	ddl,
	jobDependencyCheck,
	fileClean,
	zipFiles,
	dailyReport,
	checkConnectorStatus,
	checkAllConnectorStatus,
	kafkaOperation,
	ensureSinkFinished,
	scd,
	nonSCD,
	jdbcLoad,
	jdbcAutoCreateDim,
	dropExternalTable,
	noPartitionAlert,
	detectChange,
}

// aliases are other names of built-ins, in the form that shortName gives.
var aliases = map[string]string{"deletefile": "fileclean", "ziptable": "scd"}

// Connectors is every type that may follow source= or target=.
var Connectors = slices.Concat(all.Connectors, []*datasource.Connector{Family}, functionTypes)

// Family is source=transformation and target=transformation.
var Family = &datasource.Connector{
	Name:    "transformation",
	Summary: "A [transformer](transformers.md), built in or a script. Its own keys stand beside these.",
	Family:  &datasource.Family{Keys: func() any { return &classKeys{} }, Choose: choose},
	Transient: func(err error) bool {
		return slices.ContainsFunc(BuiltIn, func(c *datasource.Connector) bool { return c.Transient != nil && c.Transient(err) })
	},
}

type classKeys struct {
	ClassName string `key:"className" required:"true" help:"The transformer: its name, with or without the suffix Transformer and a Java package."`
	Type      string `key:"transformerType" default:"object" oneof:"object,class,dynamic_object" help:"A built-in for object and class, and a script of the project for dynamic_object."`
	Method    string `key:"methodName" inert:"true"`
}

func choose(key func(name string) string) (*datasource.Connector, error) {
	kind, className := key("transformerType"), key("className")
	if strings.EqualFold(kind, "dynamic_object") {
		return Script, nil
	}
	name := shortName(className)
	name = cmp.Or(aliases[name], name)
	var names []string
	for _, connector := range BuiltIn {
		if shortName(connector.Name) == name {
			return connector, nil
		}
		names = append(names, strings.TrimSuffix(connector.Name, suffix))
	}
	hint := cmp.Or(suggest.Hint(name, names),
		"; for a script add transformerType=dynamic_object, or else choose from "+strings.Join(names, ", "))
	return nil, fmt.Errorf("%q is not a built-in transformer%s", lastSegment(className), hint)
}

const suffix = "Transformer"

func lastSegment(className string) string { return className[strings.LastIndex(className, ".")+1:] }

// shortName is the same for all ways to write a class.
func shortName(className string) string {
	return strings.TrimSuffix(strings.ToLower(lastSegment(className)), strings.ToLower(suffix))
}
