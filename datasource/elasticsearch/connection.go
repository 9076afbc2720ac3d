package elasticsearch

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
)

// connection reads the named HTTP connection, or else the settings of Elastic's Spark connector.
func connection(settings *config.Config, name string) (conn config.HTTP, err error) {
	if name != "" {
		return settings.HTTP(name)
	}
	get := func(key string) string {
		value, _, failure := settings.Get("es." + key)
		err = cmp.Or(err, failure)
		return value.Reveal()
	}
	scheme, port, prefix := "http://", cmp.Or(strings.TrimSpace(get("port")), "9200"), strings.TrimSpace(get("nodes.path.prefix"))
	if strings.EqualFold(strings.TrimSpace(get("net.ssl")), "true") {
		scheme = "https://"
	}
	var hosts []string
	for _, node := range strings.Fields(strings.ReplaceAll(get("nodes"), ",", " ")) {
		if !strings.Contains(node, "://") {
			node = scheme + node
		}
		address, err := url.Parse(node)
		if err != nil {
			return conn, errors.New("es.nodes has to list hosts or URLs, separated by commas, and es.port has to be a number")
		}
		address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
		hosts = append(hosts, address.JoinPath(prefix).String())
	}
	conn.URL, conn.User, conn.Password = secret.New(strings.Join(hosts, ",")), get("net.http.auth.user"), secret.New(get("net.http.auth.pass"))
	if err == nil && hosts == nil {
		err = errors.New("there is no server to write to; give the step a connectionName, or set es.nodes in " + config.FileName)
	}
	return conn, err
}
