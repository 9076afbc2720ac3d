package flowfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/parser"
)

// describe writes the fields of v that are not zero, secrets included.
func describe(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case secret.Value:
		return x.Reveal()
	case kafka.Property:
		return x.Name + "=" + x.Value.Reveal()
	case Code:
		return "`" + x.Text + "`"
	case []byte:
		return string(x)
	case rune:
		return fmt.Sprintf("%q", x)
	case rows.Column:
		return x.Name + ":" + x.Type.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return describe(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, describe(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.IsZero() {
				continue
			}
			if field.Name == "Config" {
				return filepath.Base(value.Elem().Type().Elem().PkgPath()) + describe(value)
			}
			parts = append(parts, field.Name+":"+describe(value))
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

// outcome has a line for the name, for each node with its edges, and for each diagnostic.
func outcome(flow *Flow, warnings []parser.Diagnostic, err error) string {
	var lines []string
	if flow != nil {
		lines = append(lines, "flow "+flow.Name)
		for _, n := range flow.Nodes {
			line := n.Name
			for _, next := range n.Next {
				line += " > " + next.Name
			}
			if n.OnRetry != nil {
				line += " retry> " + n.OnRetry.Name
			}
			if n.OnError != nil {
				line += " error> " + n.OnError.Name
			}
			lines = append(lines, line, "  "+reflect.TypeOf(n.Work).Elem().Name()+" "+describe(reflect.ValueOf(n.Work)))
		}
		if flow.Runnable() != nil {
			lines = append(lines, "not runnable")
		}
	}
	for _, d := range warnings {
		lines = append(lines, "warning "+d.String())
	}
	problems, _ := errors.AsType[parser.Errors](err)
	for _, d := range problems {
		lines = append(lines, "error "+d.String())
	}
	return strings.Join(lines, "\n") + "\n"
}

var testOptions = Options{
	Environ: []string{"TOPIC=orders", "BROKERS=k1:9092", "SEARCH=http://es:9200", "ODD=a: b # ${TOPIC}", "HIDDEN=CANARY"},
	Resolve: func(text string) (secret.Value, error) {
		if strings.Contains(text, "${env:ABSENT}") {
			return secret.Value{}, errors.New("the environment variable ABSENT is not set")
		}
		return secret.New(strings.NewReplacer("${env:PW}", "s3cret", "${vault:kv/mq#store}", "from-vault", "${env:HIDDEN}", "CANARY").Replace(text)), nil
	},
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestOfflineLoadLeavesReferences(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "f.conf", `flow.source { name: a, type: source, topic: q, config: ${mq}, destination { name: b, type: destination, config: ${mq} } }
		mq { type: artemis_mq, connectors: ${env:MQ}, password: ${vault:kv/mq#pw}, messagePriority: ${env:PRIORITY}, deliveryMode: ${env:MODE} }`)
	got := outcome(Load("f.conf", Options{}))
	if !strings.Contains(got, "Brokers:[${env:MQ}] Password:${vault:kv/mq#pw}") || strings.Contains(got, "f.conf:") {
		t.Error(got)
	}
}

func TestErrorsShowHarmlessLines(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "f.yaml", "flow:\n  steps:\n    - name: a\n      type: sourse\n")
	_, _, err := Load("f.yaml", Options{})
	if want := "did you mean \"source\"?\n          type: sourse\n                ^"; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
	if _, _, err := Load("absent.conf", Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestLongFlowsAndManyProblems(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.tr", "OUT = IN")
	text := "flow.source { name: in, type: source, config { type: file, path: in }, destination: ${s0} }\ns200 { name: out, type: destination, config.type: stdout }\n"
	for i := range 200 {
		text += fmt.Sprintf("s%d { name: s%[1]d, type: dsl, dsl: r.tr, async: false, destination: ${s%d} }\n", i, i+1)
	}
	write(t, "f.conf", text)
	if flow, _, err := Load("f.conf", Options{}); err != nil || len(flow.Nodes) != 202 {
		t.Fatal(err)
	}
	write(t, "f.conf", strings.ReplaceAll(text, "false", "maybe"))
	_, _, err := Load("f.conf", Options{})
	if problems, _ := errors.AsType[parser.Errors](err); len(problems) != maxDiagnostics+1 || !strings.Contains(problems[maxDiagnostics].Message, "more problems") {
		t.Errorf("got %d problems", len(problems))
	}
}

func TestSchema(t *testing.T) {
	var fields []Field
	for _, kind := range strings.Fields("boolean string integer long decimal date time timestamp json short[] float[] double[]") {
		fields = append(fields, Field{Name: "f", Type: kind})
	}
	for system, want := range map[string]string{"postgres": "date f:time f:timestamptz", "sqlite": "bigint f:bigint f:bigint"} {
		want = "[f:boolean f:varchar f:integer f:bigint f:numeric f:" + want + " f:json f:smallint[] f:float[] f:double[]]"
		if got := describe(reflect.ValueOf(Schema(fields, system))); got != want {
			t.Errorf("%s: got %s, want %s", system, got, want)
		}
	}
}
