// Package lineage works out from a job's text what it reads and writes, joins
// jobs into a graph, and reports runs to an OpenLineage server.
package lineage

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
)

// Kind is what sort of thing a dataset is.
type Kind string

// The kinds.
const (
	Table Kind = "table"
	File  Kind = "file"
	Topic Kind = "topic"
	API   Kind = "api"
)

// Dataset is named as OpenLineage does it. A * stands for what changes from run to run. It holds no secret.
type Dataset struct {
	Kind            Kind
	Namespace, Name string
	// Label is for people: by the connection's name, or the path in the project.
	Label string
}

func (d Dataset) id() string { return d.Namespace + " " + d.Name }

// feeds reports whether a reader of other may get the files of d.
func (d Dataset) feeds(other Dataset) bool {
	if d.Kind != File || other.Kind != File || d.Namespace != other.Namespace {
		return false
	}
	if start := other.Name[:strings.IndexAny(other.Name+"*", "*?[{")]; !strings.HasPrefix(d.Name, start) && !strings.HasPrefix(start, d.Name) {
		return false // This saves matching every reader with every writer.
	}
	// The reader may name a folder above the file, or files below a partitioned folder.
	matched, _ := doublestar.Match(path.Join(other.Name, "**"), d.Name)
	return matched || strings.HasPrefix(other.Name, d.Name+"/")
}

var defaultPorts = map[string]string{"postgres": "5432", "mysql": "3306", "cassandra": "9042", "kafka": "9092", "artemis": "5672", "elasticsearch": "9200"}

// namespaceOf takes a list of hosts, of which the first counts.
func namespaceOf(system, hosts string) string {
	first, _, _ := strings.Cut(hosts, ",")
	address := url.URL{Host: strings.ToLower(strings.TrimSpace(first))}
	return system + "://" + net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), defaultPorts[system]))
}

// urlParts passes over a login up to its last @, however odd the password is.
var urlParts = lazy.Regexp(`^(?:jdbc:)?(\w+)://(?:(?s:.*)@)?([\w.,:*\[\]-]*)(/[^?;#]*)?`)

var (
	parameter = lazy.Regexp(`^[^=@#]+=`)
	// wordForPort finds the start of a password where a host was expected.
	wordForPort = lazy.Regexp(`^[^\[]*:\d*[^\d,*]`)
)

// splitURL returns nothing for what is no URL.
func splitURL(address secret.Value) (scheme, hosts, path string) {
	text := address.Reveal()
	// An @ in a parameter is no login's. A ? that no parameter follows may be in a password.
	if before, query, _ := strings.Cut(text, "?"); parameter().MatchString(query) && (strings.Contains(before, "@") || strings.Count(before, "/") > 2) {
		text = before
	}
	if match := urlParts().FindStringSubmatch(text); match != nil && !wordForPort().MatchString(match[2]) {
		return match[1], match[2], match[3]
	}
	return "", "", ""
}
