package parser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// header declares the keys of a job's header.
type header struct {
	Period       Period `key:"period" help:"The length of a window: minutes, or 15m, 1h, 1d, 1w, 1mo. Without it the job runs once per invocation."`
	DefaultStart string `key:"defaultStart" help:"The start of the first window."`
	Zone         zone   `key:"timezone" help:"The time zone of windows and database sessions, such as Europe/London."`
	Dialect      string `key:"dialect" oneof:"duckdb,spark" help:"The dialect of local SQL."`
	LoadType     string `key:"loadType" help:"A label for the run log, such as incremental or full."`
	ProjectName  string `key:"projectName" default:"default" help:"A label for the run log."`

	LogDrivenType LogDrivenType `key:"logDrivenType" default:"timewindow" oneof:"timewindow,diff,auto_inc_id,kafka_offset,upstream" help:"How the next run follows from past ones."`
	Upstream      string        `key:"upstream" help:"The job whose runs drive this one."`
	Delay         duration      `key:"delay" help:"How long to wait after a window closes."`
	Lookback      int           `key:"lookback" help:"How many preceding windows to run again."`
	KeyVars       []string      `key:"keyVars" help:"The variables by whose values windows are recorded."`
	Schedule      string        `key:"schedule" help:"When to run, as a cron expression."`
	DependsOn     []string      `key:"dependsOn" help:"The jobs that have to finish a window first."`
	Retries       int           `key:"retries" help:"How often to repeat a failed run."`
	Timeout       duration      `key:"timeout" help:"How long a run may take."`

	Comment              string `key:"comment" inert:"true"`
	StopScheduleWhenFail string `key:"stopScheduleWhenFail" inert:"true"`
}

var (
	headerKeys = keys.Of(&header{})
	// notifyKeys are those that can only belong to a notify block.
	notifyKeys = slices.DeleteFunc(slices.Clone(keys.Of(&Notification{})), func(key keys.Key) bool { return key.Name == "connectionName" || key.Name == "url" })
	dialects   = map[string]sql.Dialect{"duckdb": sql.DuckDB, "spark": sql.Spark}
)

// zone is the key timezone.
type zone struct{ location *time.Location }

func (z *zone) UnmarshalText(text []byte) (err error) {
	switch name := string(text); strings.ToLower(name) {
	case "utc", "z":
		z.location = time.UTC
	case "local":
		z.location = machineZone()
	default:
		if z.location, err = time.LoadLocation(name); err != nil {
			return fmt.Errorf("%q is not a known zone; write an IANA name, with its capitals, such as UTC, Europe/London or Asia/Shanghai", name)
		}
	}
	return nil
}

func (p *parser) parseHeader(directives []directive) {
	p.parseName(directives)
	var (
		h             header
		set           = newKeySet(&h)
		notifications []keySet
		notifyAt      []int
	)
	for _, d := range directives {
		switch {
		case d.is("job", "workflow"), d.opensBlock() && d.is("options"):
		case d.opensBlock() && d.is("notify"):
			notifications, notifyAt = append(notifications, newKeySet(&Notification{})), append(notifyAt, d.nameAt)
		case len(notifications) > 0 && p.set(notifications[len(notifications)-1], d):
		case d.value == "" && d.separator != "" && !d.is("comment") && isKey(headerKeys, d.name):
			p.lenient(d.valueAt, "%s has no value; give it one or remove the line", d.name)
		case p.set(set, d):
			if d.is("stopScheduleWhenFail") && strings.EqualFold(d.value, "false") {
				p.warn(d.nameAt, "stopScheduleWhenFail=false has no effect: a failed window always stops the later ones")
			}
		case isKey(notifyKeys, d.name), d.is("notify"):
			p.fail(d.nameAt, `notifications are a block: a line "--  notify", then recipients and notifyCondition below it`)
		case slices.ContainsFunc(p.vocabulary(), func(name string) bool { return d.is(name) }):
			p.lenient(d.nameAt, `%s is not a key of the header; move it below a "-- step=" line`, d.name)
		default:
			p.sawStructure = p.sawStructure || suggest.Closest(d.name, structureNames) != ""
			p.lenient(d.nameAt, "the header has no key %s%s", d.name, hintOrComment(d.name, slices.Concat(structureNames, keyNames(headerKeys))))
		}
	}
	for i, notification := range notifications {
		if n, ok := notification.config.(*Notification); ok {
			p.checkNotification(n, notifyAt[i])
			p.job.Notify = append(p.job.Notify, *n)
		}
	}
	if d, ok := set.given["logDrivenType"]; ok {
		if h.LogDrivenType == Upstream && h.Upstream == "" {
			p.lenient(d.valueAt, "logDrivenType=upstream needs the key upstream, with the name of the job whose runs drive this one")
		}
	}
	if d, ok := set.given["upstream"]; ok && h.LogDrivenType != Upstream {
		p.lenient(d.nameAt, "upstream has no effect without logDrivenType=upstream; to wait for another job, use dependsOn")
	}
	p.checkSchedule(set.given["schedule"])
	p.applyHeader(h, set.given)
}

// checkNotification points at the block's first line, since an error shows its line and a URL is a secret.
func (p *parser) checkNotification(n *Notification, offset int) {
	n.Pos = p.pos(offset)
	switch named := n.ConnectionName != ""; {
	case n.Type != Webhook && (named || n.URL.IsSet()):
		p.fail(offset, `connectionName and url are for webhooks; add the line "--   notifyType=webhook" below notify`)
	case n.Type != Webhook && len(n.Recipients) == 0:
		p.fail(offset, `notify needs recipients; add the line "--   recipients=…" below it`)
	case n.Type == Webhook && len(n.Recipients) > 0:
		p.fail(offset, "a webhook has no recipients; for mail, add another notify block")
	case n.Type == Webhook && named == n.URL.IsSet():
		p.fail(offset, "a webhook needs either connectionName or url")
	}
}

func hintOrComment(name string, known []string) string {
	return cmp.Or(suggest.Hint(name, known), keepAsComment)
}

// parseName finds the job's name and, with it, the file's kind.
func (p *parser) parseName(directives []directive) {
	p.kind = kinds["job"]
	p.job.Name, p.job.Pos = nameFromPath(p.file), p.pos(0)
	named := false
	for _, d := range directives {
		switch {
		case !d.is("job", "workflow"):
		case named:
			p.fail(d.nameAt, "the job is already named on line %d; a file holds one job", p.job.Pos.Line)
		default:
			named, p.kind = true, kinds[strings.ToLower(d.name)]
			p.job.Name, p.job.Pos = d.value, p.pos(d.nameAt)
			p.checkName(d, "name")
		}
	}
}

// checkName checks the name of a job or the ID of a step.
func (p *parser) checkName(d directive, what string) {
	switch {
	case d.value == "":
		p.fail(d.valueAt, "the %s has no %s; write one after the =", strings.ToLower(d.name), what)
	case utf8.RuneCountInString(d.value) > maxNameLength || strings.ContainsFunc(d.value, unicode.IsControl):
		p.fail(d.valueAt, "a %s's %s is one line of at most %d characters, without tabs", strings.ToLower(d.name), what, maxNameLength)
	case hasVariable(d.value):
		p.fail(d.valueAt, "a %s's %s cannot hold a variable", strings.ToLower(d.name), what)
	}
}

func (p *parser) applyHeader(h header, given map[string]directive) {
	job := &p.job
	job.Dialect = cmp.Or(dialects[h.Dialect], p.kind.dialect)
	job.Zone = cmp.Or(h.Zone.location, p.kind.zone())
	job.Period, job.LoadType, job.ProjectName = h.Period, h.LoadType, h.ProjectName
	job.ExplicitOverwrite, job.RefreshAppends = p.kind.explicitOverwrite, p.kind.refreshAppends
	job.Scheduling = Scheduling{
		LogDrivenType: h.LogDrivenType, Upstream: h.Upstream, Start: h.DefaultStart,
		Delay: time.Duration(h.Delay), Lookback: h.Lookback, KeyVars: h.KeyVars, Schedule: h.Schedule,
		DependsOn: h.DependsOn, Retries: h.Retries, Timeout: time.Duration(h.Timeout), Notify: job.Notify,
	}
	job.StampVariable, job.JavaValues = p.kind.stampVariable, p.kind.javaValues
	job.ImpliedStart, _ = time.ParseInLocation(time.DateOnly, p.kind.impliedStart, job.Zone) // Without one it stays zero.
	start := h.DefaultStart
	if start == "" && !h.Period.IsZero() {
		start = p.kind.impliedStart
	}
	if start != "" && (h.LogDrivenType == TimeWindow || h.LogDrivenType == Diff || h.LogDrivenType == Upstream && h.Upstream == "") {
		var err error
		if job.DefaultStart, err = ParseTime(start, job.Zone); err != nil {
			p.fail(given["defaultStart"].valueAt, "defaultStart: %v", err)
		}
	}
}

// ParseLogDrivenType reads a value of the header's logDrivenType.
func ParseLogDrivenType(text string) (LogDrivenType, error) {
	if known := []LogDrivenType{TimeWindow, Diff, AutoIncID, KafkaOffset, Upstream}; !slices.Contains(known, LogDrivenType(text)) {
		return "", fmt.Errorf("%q is none of %s", text, known)
	}
	return LogDrivenType(text), nil
}
