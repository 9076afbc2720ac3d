package flowfile

import (
	"encoding/json"
	"errors"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/hocon"
	"github.com/etl-run/etl/parser/tr"
)

// location reads the file that the keys source and path of o name. Pos.File is empty if it cannot.
func (l *loader) location(o *object) Code {
	source, e := o.get("source").choice("file", "file", "classpath"), o.need("path")
	path := e.name()
	if source == "classpath" {
		path = strings.TrimLeft(path, "/")
	}
	if path == "" || !e.expand().known {
		return Code{}
	}
	path = l.absolute(path)
	text, ok := l.files[path]
	if !ok {
		var err error
		if text, err = hocon.ReadText(path); err != nil {
			l.fail(e.pos, "cannot read the file of %s: %v; a relative path starts at the flow's folder", o.what, err)
			return Code{}
		}
		l.files[path] = text
	}
	if !l.spend(len(text), e.pos) {
		return Code{}
	}
	return Code{text, parser.Pos{File: path, Line: 1, Column: 1}}
}

func (e entry) file() Code {
	o := e.objectOr("path")
	defer o.close()
	return e.location(o)
}

// report adds an error of one of the code parsers.
func (l *loader) report(at parser.Pos, err error) {
	if list, ok := errors.AsType[parser.Errors](err); ok {
		for _, d := range list {
			l.report(at, d)
		}
	} else if d, ok := errors.AsType[parser.Diagnostic](err); ok {
		l.fail(d.Pos, "%s", d.Message)
	} else if err != nil {
		l.fail(at, "%v", err)
	}
}

func (l *loader) program(code Code) Code {
	if code.Pos.File != "" && strings.TrimSpace(code.Text) == "" {
		l.fail(code.Pos, "the rules are empty, so no event would pass; to pass each as it is, write OUT = IN")
	} else if code.Pos.File != "" {
		_, err := tr.ParseProgram(code.Text, code.Pos)
		l.report(code.Pos, err)
	}
	return code
}

// code returns the value as Code, and reports what check finds in it.
func (e entry) code(check func(Code) error) Code {
	x := e.expand()
	if e.name() == "" {
		return Code{}
	}
	code := Code{x.text, e.value.TextPos}
	if !x.known {
		return code
	}
	if err := check(code); err != nil && x.private {
		e.fail(e.pos, "%s is not valid once its variables are filled in; write it out to see why", e.key)
	} else {
		e.report(e.pos, err)
	}
	return code
}

func (e entry) expression() Code {
	return e.code(func(c Code) error {
		_, err := tr.ParseExpression(c.Text, c.Pos)
		return err
	})
}

// checkJSON quotes nothing of the file, which may hold secrets.
func (l *loader) checkJSON(file Code, what string) bool {
	syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(file.Text), new(json.RawMessage)))
	if invalid {
		l.fail(file.Pos.After(file.Text[:max(syntax.Offset-1, 0)]), "%s must be JSON, and here it is not", what)
	}
	return !invalid
}

func (l *loader) rules(o *object) Rules {
	r := Rules{
		Program:    l.program(o.need("dsl").file()),
		KeepsState: o.get("stateFull", "stateful", "statefull").boolean(false),
		Timeout:    o.get("timeout").interval(30 * time.Second),
		LogResults: o.get("shouldLogDebug").boolean(false),
	}
	if file := o.get("environmentVariables").file(); file.Pos.File != "" && l.checkJSON(file, "the file of environmentVariables") {
		if r.Variables = []byte(strings.TrimSpace(file.Text)); r.Variables[0] != '{' {
			l.fail(file.Pos, `the file of environmentVariables must hold an object, such as {"name": "value"}`)
		}
	}
	formats := o.get("format").object()
	r.Input, r.Output = formats.get("input").format(), formats.get("output").outputFormat()
	formats.close()
	if key := o.get("key"); key.is(hocon.Object) {
		r.Key, r.KeyIsProgram = l.program(key.file()), true
	} else {
		r.Key = key.expression()
	}
	if e := o.get("database"); !e.isBlank() {
		r.Database = l.database(e.object())
	}
	return r
}

func (l *loader) transform(o *object) *Transform {
	const maxWorkers = 10_000
	t := &Transform{Rules: l.rules(o)}
	if workers := o.get("threadPoolSize").integer(runtime.GOMAXPROCS(0), 1, maxWorkers); o.get("async").boolean(false) {
		t.Workers = workers
	}
	deduplicator := o.get("deduplicator").object()
	duration := deduplicator.need("duration")
	t.Deduplicate = duration.interval(0)
	deduplicator.close()
	if key := o.get("key"); key.isSet() && !duration.isSet() {
		l.warn(key.pos, "key has no effect without deduplicator.duration")
	}
	return t
}

func (l *loader) aggregation(o *object) *Aggregation {
	a := &Aggregation{Rules: l.rules(o)}
	trigger := o.need("trigger").object()
	timeout := trigger.get("timeout")
	a.Idle = timeout.duration(0)
	kind := trigger.get("type")
	if !kind.isSet() && !timeout.isSet() {
		trigger.need("type")
	}
	switch kind.choice("", "count", "dsl", "time", "timeFromEvent") {
	case "count":
		a.Count = trigger.need("count").integer(1, 1, math.MaxInt32)
	case "dsl":
		if nested := trigger.get("dsl"); nested.isSet() {
			a.Trigger = l.program(nested.file())
		} else {
			a.Trigger = l.program(l.location(trigger))
		}
	case "time", "timeFromEvent":
		l.fail(kind.pos, "daily triggers are not supported; use a trigger of type count or dsl with a timeout, or a scheduled SQL job")
		return a
	default:
		if !kind.isSet() && timeout.isSet() {
			timeout.interval(0)
		}
	}
	trigger.close()
	return a
}

func (l *loader) database(o *object) *Database {
	defer o.close()
	d := &Database{Name: o.get("name").text()}
	config := l.config(o.need("config"))
	switch config.get("type").choice("database", "database", "kafka") {
	case "database":
		d.URL = config.need("url").databaseURL("postgres", "mysql", "sqlite")
		d.User, d.Password = config.get("user", "username").secret().Reveal(), config.get("password").secret()
		config.allow("secret")
		config.close()
	case "kafka":
		// The table is always kept in memory.
		config.get("cacheType").choice("", "default", "file", "heap", "memorydirect")
		config.allow("cachePath")
		d.Topic = &kafka.SourceConfig{Topics: []string{config.need("compactTopic").name()}}
		d.Topic.Properties = l.stepProperties(config, consumer)
	}
	return d
}
