package lineage

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/sql"
)

// Job is what a job touches outside its run.
type Job struct {
	Name            string
	Inputs, Outputs []Dataset
	// After are the jobs that it waits for.
	After []string
	// writtenBy holds, by a step's ID, the dataset that takes the step's rows.
	writtenBy map[string]Dataset
}

// Project is what lineage needs besides the job.
type Project struct {
	Settings *config.Config
	// Vars are the variables that are the same in every run.
	Vars *variables.Set
	// Flow returns the flow of a step, or nil.
	Flow func(*parser.Step) *flowfile.Flow
}

// tracer follows one job.
type tracer struct {
	Project
	job  Job
	temp map[string]bool
}

// Trace returns the lineage of job. What a script does is not seen.
func (p Project) Trace(job *parser.Job) Job {
	t := &tracer{Project: p, job: Job{Name: job.Name, writtenBy: map[string]Dataset{}}, temp: map[string]bool{"input": true}}
	for _, step := range job.Steps {
		t.step(step)
	}
	return t.job
}

func add(to *[]Dataset, datasets ...Dataset) {
	for _, dataset := range datasets {
		if dataset.Name != "" && !slices.Contains(*to, dataset) {
			*to = append(*to, dataset)
		}
	}
}

func (t *tracer) step(step *parser.Step) {
	if flow := t.Flow(step); flow != nil {
		t.flow(flow)
		return
	}
	switch {
	case step.Mode == datasource.Execute && step.Target.Connector.Dialect != 0:
		t.script(step.SQL, step.SQLDialect, t.database(step.Target))
	case step.Source.Connector.Dialect != 0 && step.SQL != "":
		t.script(step.SQL, step.SQLDialect, t.database(step.Source))
	default:
		add(&t.job.Inputs, t.endpoint(step.Source, "consumer")...)
		t.script(step.SQL, step.SQLDialect, t.warehouse)
	}
	written := t.endpoint(step.Target, "producer")
	if add(&t.job.Outputs, written...); len(written) == 1 {
		t.job.writtenBy[step.ID] = written[0]
	}
	if step.Target.Connector.Name == "temp" {
		t.temp[strings.ToLower(strings.Trim(t.key(step.Target, "tableName"), "`"))] = true
	}
}

func (t *tracer) key(endpoint parser.Endpoint, name string) string {
	return t.Vars.Outline(endpoint.Value(name), "*")
}

// wildcard is * as a letter, which can be part of a name in SQL.
const wildcard = "\uff0a"

// tableNamer gives a table of some database its dataset.
type tableNamer func(name []string) Dataset

func (t *tracer) script(text string, dialect sql.Dialect, table tableNamer) {
	for _, use := range dialect.Tables(t.Vars.Outline(text, wildcard)) {
		for i, part := range use.Name {
			use.Name[i] = strings.ReplaceAll(part, wildcard, "*")
		}
		switch name := strings.Join(use.Name, "."); {
		case use.Temporary:
			t.temp[name] = true
		case use.File:
			add(&t.job.Inputs, t.file(name))
		case use.Written:
			add(&t.job.Outputs, table(use.Name))
		default:
			add(&t.job.Inputs, table(use.Name))
		}
	}
}

// named returns the dataset of a table whose name is a key's value.
func named(table tableNamer, dialect sql.Dialect, name string) []Dataset {
	uses := dialect.Tables("from " + strings.ReplaceAll(name, "*", wildcard))
	if len(uses) == 0 {
		return nil
	}
	return []Dataset{table(strings.Split(strings.ReplaceAll(strings.Join(uses[0].Name, "."), wildcard, "*"), "."))}
}

// warehouse names the tables of local SQL, but for the temp ones.
func (t *tracer) warehouse(name []string) Dataset {
	whole := strings.Join(name, ".")
	if t.temp[whole] {
		return Dataset{}
	} else if len(name) == 1 {
		whole = "default." + whole
	}
	return Dataset{Table, "hive", whole, whole}
}

func (t *tracer) database(endpoint parser.Endpoint) tableNamer {
	if file := t.key(endpoint, "filePath"); file != "" {
		at := t.file(file)
		return func(name []string) Dataset {
			table := strings.TrimPrefix(strings.Join(name, "."), "main.")
			return Dataset{Table, endpoint.Connector.Name + "://" + at.Name, table, at.Label + ": " + table}
		}
	}
	system, name := "postgres", cmp.Or(t.key(endpoint, "connectionName"), t.key(endpoint, "dbName"))
	if endpoint.Connector.Dialect == sql.MySQL {
		system = "mysql"
	}
	// A connection that is not defined here still has its name.
	connection, _, _ := t.Settings.Database(name, cmp.Or(t.key(endpoint, "dbType"), system))
	return server(system, name, connection.URL)
}

func server(system, label string, address secret.Value) tableNamer {
	_, hosts, database := splitURL(address)
	defaults := []string{cmp.Or(strings.Trim(database, "/"), label)}
	if system == "postgres" {
		defaults = append(defaults, "public")
	}
	return func(name []string) Dataset {
		whole := append(slices.Clone(defaults[:max(len(defaults)+1-len(name), 0)]), name...)
		shown := cmp.Or(label, defaults[0]) + ": " + strings.TrimPrefix(strings.Join(name, "."), "public.")
		return Dataset{Table, namespaceOf(system, cmp.Or(hosts, label)), strings.Join(whole, "."), shown}
	}
}

// endpoint returns what a source's or target's keys name. Role is Kafka's word for which it is.
func (t *tracer) endpoint(endpoint parser.Endpoint, role string) (datasets []Dataset) {
	key := func(name string) string { return t.key(endpoint, name) }
	connector, connection := endpoint.Connector, key("connectionName")
	switch {
	case connector.Name == "temp" || connector.Name == "flow":
	case connector.Name == "hive" || connector.Name == "delta_lake":
		if table := key("tableName"); role == "producer" && table != "" {
			return named(t.warehouse, sql.Spark, strings.TrimPrefix(key("dbName")+"."+table, "."))
		}
	case connector.Dialect == sql.MySQL && key("dbName") != "" && connection != "" && !strings.Contains(key("tableName"), "."):
		return named(t.database(endpoint), sql.MySQL, key("dbName")+"."+key("tableName"))
	case connector.Dialect != 0:
		return named(t.database(endpoint), connector.Dialect, key("tableName"))
	case key("topics") != "":
		brokers, _, _ := t.Settings.Get(cmp.Or(connection, "kafka."+role) + ".kafka.bootstrap.servers")
		return topics("kafka", brokers.Reveal(), strings.Split(key("topics"), ",")...)
	case connector.Name == "es" || connector.Name == "cassandra":
		system := strings.Replace(connector.Name, "es", "elasticsearch", 1)
		name := strings.TrimPrefix(key("dbName")+"."+key("tableName"), ".")
		_, hosts, _ := splitURL(t.address(connection, connector.Name))
		return []Dataset{{Table, namespaceOf(system, cmp.Or(hosts, connection)), name, cmp.Or(connection, system) + ": " + name}}
	case key("url") != "":
		scheme, host, at := splitURL(secret.New(key("url")))
		if host == "" { // The path of the connection's own URL may be a token.
			scheme, host, _ = splitURL(t.address(connection, "http"))
			at, _, _ = strings.Cut("/"+strings.TrimPrefix(key("url"), "/"), "?")
		}
		return []Dataset{{API, cmp.Or(scheme, "http") + "://" + cmp.Or(host, connection), cmp.Or(at, "/"), cmp.Or(host, connection) + at}}
	default:
		for _, name := range []string{"filePath", "filePaths", "fileDir"} {
			for file := range strings.FieldsFuncSeq(key(name), func(r rune) bool { return r == ',' && name == "filePaths" }) {
				datasets = append(datasets, t.file(strings.TrimSpace(file)))
			}
		}
	}
	return datasets
}

func (t *tracer) address(connection, system string) secret.Value {
	if system == "cassandra" {
		found, _ := t.Settings.Connection(connection, system)
		return found.URL
	}
	found, _ := t.Settings.HTTP(connection)
	return found.URL
}

func topics(system, brokers string, names ...string) (datasets []Dataset) {
	for _, name := range names {
		name = strings.TrimSpace(name)
		datasets = append(datasets, Dataset{Topic, namespaceOf(system, brokers), name, name})
	}
	return datasets
}

var (
	wildcards = lazy.Regexp(`\*([-_ :T]*\*)*`)
	// partitions are the folders of a dataset's parts, with what is in them.
	partitions = lazy.Regexp(`/[^/=]+=\*(/.*)?$`)
)

func (t *tracer) file(name string) Dataset {
	if !strings.Contains(name, "/**/") {
		name = wildcards().ReplaceAllString(name, "*")
	}
	name = partitions().ReplaceAllString(name, "")
	if scheme, bucket, key := splitURL(secret.New(name)); scheme != "" && scheme != "file" {
		namespace := strings.TrimSuffix(scheme, "a") + "://" + bucket
		return Dataset{File, namespace, cmp.Or(strings.Trim(key, "/"), "/"), namespace + path.Clean("/"+key)}
	}
	whole := t.Settings.Path(strings.TrimPrefix(name, "file://"))
	return Dataset{File, "file", whole, strings.TrimPrefix(whole, t.Settings.Dir()+string(filepath.Separator))}
}
