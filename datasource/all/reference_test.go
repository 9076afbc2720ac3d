package all_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/transformers"
)

var update = flag.Bool("update", false, "rewrite the reference page")

const generated = "This page is generated from the connectors' declarations by `go test ./datasource/all -update`.\n"

func TestReferencePagesAreCurrent(t *testing.T) {
	for _, reference := range []struct {
		path, intro string
		connectors  []*datasource.Connector
	}{
		{
			"../../docs/connectors.md",
			"# Sources and targets\n\nEvery type that may follow `source=` or `target=`, with its keys. ",
			transformers.Connectors,
		},
		{
			"../../docs/transformer-keys.md",
			"# Keys of the transformers\n\nEvery built-in that `className` may name. [Transformers](transformers.md) says how they behave. ",
			append(transformers.BuiltIn, transformers.Script),
		},
	} {
		var page strings.Builder
		page.WriteString(reference.intro + generated)
		for _, connector := range reference.connectors {
			describe(t, &page, connector)
		}
		if *update {
			if err := os.WriteFile(reference.path, []byte(page.String()), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if stored, err := os.ReadFile(reference.path); err != nil || string(stored) != page.String() {
			t.Errorf("%s is stale (%v); run go test ./datasource/all -update", reference.path, err)
		}
	}
}

func describe(t *testing.T, page *strings.Builder, connector *datasource.Connector) {
	fmt.Fprintf(page, "\n## %s\n\n%s\n", connector.Name, connector.Summary)
	if len(connector.Modes) > 0 {
		modes := make([]string, len(connector.Modes))
		for i, mode := range connector.Modes {
			if modes[i] = "`" + string(mode) + "`"; mode == connector.DefaultMode {
				modes[i] += " (the default)"
			}
		}
		fmt.Fprintf(page, "\nWrite modes: %s.\n", strings.Join(modes, ", "))
	}
	if family := connector.Family; family != nil && family.Keys != nil {
		describeKeys(t, page, "Shared", keys.Of(family.Keys()))
	}
	if connector.NewSource != nil {
		describeKeys(t, page, "Source", keys.Of(connector.NewSource()))
	}
	if connector.NewTarget != nil {
		describeKeys(t, page, "Target", keys.Of(connector.NewTarget()))
	}
}

func describeKeys(t *testing.T, page *strings.Builder, use string, declared []keys.Key) {
	code := func(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }
	var table strings.Builder
	var inert []string
	for _, key := range declared {
		if key.Inert {
			inert = append(inert, key.Name)
			continue
		}
		if key.Help == "" {
			t.Errorf("the key %s has no help", key.Name)
		}
		kind, fallback := key.Type, ""
		if len(key.OneOf) > 0 {
			kind = code(key.OneOf...)
		}
		if key.Required {
			fallback = "required"
		} else if key.Default != "" {
			fallback = code(key.Default)
		}
		cells := []string{code(append([]string{key.Name}, key.Aliases...)...), kind, fallback, key.Help}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(cell, "|", `\|`)
		}
		fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | "))
	}
	if table.Len() > 0 {
		fmt.Fprintf(page, "\n| %s key | Value | Default | Meaning |\n|---|---|---|---|\n%s", use, table.String())
	}
	if inert != nil {
		fmt.Fprintf(page, "\n%s keys that are accepted and have no effect: %s.\n", use, code(inert...))
	}
}
