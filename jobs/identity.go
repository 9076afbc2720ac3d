package jobs

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// Run logs and receipts hold the digests made here. A change to how they are
// made would turn every stored step into an edited one.

// fingerprint changes with what step writes, or where: its keys, its SQL but
// for spacing and comments, its server, and the --var values that lead up to it.
func (p *Project) fingerprint(r Request, step *parser.Step) string {
	parts := []string{string(step.Mode), step.LoopOver, p.server(step.Target)}
	for _, endpoint := range []parser.Endpoint{step.Source, step.Target} {
		parts = append(parts, endpoint.Connector.Name, digest.Of(statedKeys(endpoint)...))
	}
	for _, column := range slices.Concat(step.DerivedColumns, rejectingRules(step)) {
		parts = append(parts, column.Name, column.Value)
	}
	if list := step.SelectExpr.Value; list != "" {
		parts = append(parts, "selectExpr", list)
	}
	tokens, _ := step.SQLDialect.Lex(step.SQL) // The parser has reported what does not lex.
	for _, token := range tokens {
		if !token.IsBlank() && !token.Is(";") {
			parts = append(parts, token.Text)
		}
	}
	used := func(name string) bool {
		return slices.ContainsFunc(r.Job.Steps[:slices.Index(r.Job.Steps, step)+1], func(earlier *parser.Step) bool { return slices.Contains(variablesOf(earlier), name) })
	}
	return digest.Of(append(parts, r.varsDigest(used))...)
}

func statedKeys(endpoint parser.Endpoint) (stated []string) {
	for _, setting := range endpoint.Settings {
		if !setting.Key.Inert && !isSecret(setting) {
			stated = append(stated, setting.Key.Name+"="+setting.Value)
		}
	}
	slices.Sort(stated)
	return stated
}

// variablesOf returns the variables that step uses anywhere.
func variablesOf(step *parser.Step) []string {
	names := append(variables.Names(step.SQL), variables.Names(step.SelectExpr.Value)...)
	for _, setting := range slices.Concat(step.Source.Settings, step.Target.Settings) {
		names = append(names, variables.Names(setting.Value)...)
	}
	for _, setting := range slices.Concat(step.DerivedColumns, step.Conf, rejectingRules(step)) {
		names = append(names, variables.Names(setting.Value)...)
	}
	return names
}

func (r Request) varsDigest(counts func(name string) bool) string {
	values := map[string]string{}
	for _, v := range r.Vars {
		if counts(v.Name) {
			values[v.Name] = v.Value
		}
	}
	var pairs []string
	for name, value := range values {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return digest.Of(pairs...)
}

// server returns the host and database that endpoint's connection leads to,
// without its login, which may change while the target stays the same.
func (p *Project) server(endpoint parser.Endpoint) string {
	name := cmp.Or(endpoint.Value("connectionName"), endpoint.Value("dbName"))
	connection, err := p.Config.Connection(name, endpoint.Connector.Name)
	if name == "" || err != nil {
		return "" // The step reports a missing connection.
	}
	address, err := url.Parse(strings.TrimPrefix(connection.URL.Reveal(), "jdbc:"))
	if err != nil {
		return ""
	}
	return strings.ToLower(address.Host) + address.Path + address.Opaque
}

// Fingerprint changes with any step of the request's job.
func (p *Project) Fingerprint(r Request) string {
	var steps []string
	for _, step := range r.Steps() {
		steps = append(steps, p.fingerprint(r, step))
	}
	return digest.Of(steps...)
}

const shortDigest = 12

// Origin digests the --var values and the targets of a request, to be kept with the windows that it finishes.
func (p *Project) Origin(r Request) string {
	var targets []string
	for _, step := range r.Job.Steps {
		if !Writes(step) {
			continue
		}
		parts := []string{step.Target.Connector.Name, p.server(step.Target)}
		for _, setting := range step.Target.Settings {
			if namesTarget(setting) {
				parts = append(parts, setting.Value)
			}
		}
		slices.Sort(parts)
		targets = append(targets, digest.Of(parts...)[:shortDigest])
	}
	slices.Sort(targets)
	vars := r.varsDigest(func(string) bool { return true })[:shortDigest]
	return strings.Join(append([]string{vars}, slices.Compact(targets)...), " ")
}

// CompareOrigins says in what way work that was done with the origin then is not what now asks for.
func CompareOrigins(then, now string) (otherVars, otherTarget bool) {
	had, wants := strings.Fields(then), strings.Fields(now)
	if len(had) == 0 {
		return false, false
	}
	return had[0] != wants[0], slices.ContainsFunc(wants[1:], func(target string) bool { return !slices.Contains(had[1:], target) })
}
