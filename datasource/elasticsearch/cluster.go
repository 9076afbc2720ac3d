package elasticsearch

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/secret"
)

// cluster sends each request to the host that last answered.
type cluster struct {
	hosts   []*httpclient.Client
	current atomic.Int64
}

// newCluster gives each host the settings of conn. One secret may list several hosts.
func newCluster(conn config.HTTP, hosts ...secret.Value) (*cluster, error) {
	c := &cluster{}
	for _, list := range hosts {
		for host := range strings.SplitSeq(list.Reveal(), ",") {
			if conn.URL = secret.New(strings.TrimSpace(host)); !conn.URL.IsSet() {
				continue
			}
			client, err := httpclient.New(conn)
			if err != nil {
				return nil, err
			}
			c.hosts = append(c.hosts, client)
		}
	}
	if len(c.hosts) == 0 {
		return nil, errors.New("there is no host; give a URL such as http://search:9200")
	}
	return c, nil
}

// do tries each host once. Its error is Retryable if any of them may recover.
func (c *cluster) do(ctx context.Context, request httpclient.Request) (answer *httpclient.Response, err error) {
	request.Repeatable, request.Retries = true, httpclient.NoRetries
	var passing error
	first := int(c.current.Load())
	for i := range c.hosts {
		host := (first + i) % len(c.hosts)
		answer, err = c.hosts[host].Do(ctx, request)
		switch status := httpclient.StatusOf(err); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case mayPass(status), httpclient.Transient(err):
			passing = event.Retryable(err)
		case err == nil, status != 0:
			c.current.Store(int64(host))
			return answer, err
		}
	}
	if passing != nil {
		return nil, passing
	}
	return nil, err
}

func (c *cluster) Close() (err error) {
	for _, host := range c.hosts {
		err = errors.Join(err, host.Close())
	}
	return err
}

func mayPass(status int) bool {
	return status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}
