package parser

import "slices"

// The features that are understood and checked, but cannot run yet. Deleting an
// entry switches its refusal off.
var (
	unavailable = map[string]string{ // to advice
		qualityRules: "",
	}
	// A type that has a connector is available, whatever these two lists say.
	unavailableTypes = []string{
		"kafka",
	}
	unsupportedTypes = []string{
		"oracle", "ms_sql_server", "informix", "impala", "h2", "bigquery", "kudu", "impala_kudu",
		"pmml", "ddl", "built_in",
	}
)

const (
	qualityRules = "qualityCheckRules"
)

// refuse reports the use of feature, written as shown, if it is unavailable.
func (p *parser) refuse(offset int, feature, shown string) bool {
	advice, refused := unavailable[feature]
	if advice != "" {
		advice = "; " + advice
	}
	if refused {
		p.fail(offset, "%s is not available in this version%s", shown, advice)
	}
	return refused
}

// typeNames returns all that may follow source= or target=, available or not.
func (p *parser) typeNames() []string {
	var names []string
	for _, connector := range p.connectors {
		names = append(names, connector.Name)
	}
	return slices.Concat(names, unavailableTypes, unsupportedTypes)
}
