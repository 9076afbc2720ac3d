package transformers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/secret"
)

// connectKeys say where the REST API of Kafka Connect is.
type connectKeys struct {
	URI            secret.Value `key:"uri" help:"The URL of Kafka Connect. By default that of connectionName, or else the setting kafka.restapi."`
	ConnectionName string       `key:"connectionName" help:"An HTTP connection with the login and the certificate authority."`
}

const (
	restAPIKey = "kafka.restapi"
	// rebalanceLimit is how long a request is repeated while the workers answer 409.
	rebalanceLimit = time.Minute
)

// connectCluster is a client of Kafka Connect.
type connectCluster struct {
	*httpclient.Client
	log *slog.Logger
}

func (k connectKeys) openCluster(env *datasource.Env) (_ *connectCluster, err error) {
	var connection config.HTTP
	if k.ConnectionName != "" {
		if connection, err = env.Settings.HTTP(k.ConnectionName); err != nil {
			return nil, err
		}
	}
	// A connection that has a URL keeps it, so that its login goes nowhere else.
	switch {
	case connection.URL.IsSet() && k.URI.IsSet():
		return nil, fmt.Errorf("the connection %s has a URL, and uri gives another; keep one", k.ConnectionName)
	case k.URI.IsSet():
		connection.URL = k.URI
	case !connection.URL.IsSet():
		if connection.URL, _, err = env.Settings.Get(restAPIKey); err != nil {
			return nil, err
		}
	}
	if !connection.URL.IsSet() {
		return nil, fmt.Errorf("there is no URL for Kafka Connect; set %s in %s, or give the step a uri", restAPIKey, config.FileName)
	}
	client, err := httpclient.New(connection)
	if err != nil {
		return nil, fmt.Errorf("the address of Kafka Connect: %w", err)
	}
	return &connectCluster{Client: client, log: env.Log}, nil
}

// checkConnectorNames refuses an empty list, which SharpETL takes for all connectors.
func checkConnectorNames(names []string) error {
	switch {
	case len(names) == 0:
		return errors.New("connectorName names no connector")
	case slices.Contains(names, "."), slices.Contains(names, ".."):
		return errors.New("connectorName: a URL cannot name the connectors . and ..") //nolint:revive,staticcheck // The dots are a name.
	}
	return nil
}

func connectorPath(name string) string { return "connectors/" + url.PathEscape(name) }

func (c *connectCluster) call(ctx context.Context, method, path string) (response *httpclient.Response, err error) {
	request := httpclient.Request{Method: method, URL: path, Header: http.Header{"Accept": {"application/json"}}, Repeatable: true, Log: c.log}
	err = keepTrying(ctx, rebalanceLimit, func() (bool, error) {
		response, err = c.Do(ctx, request)
		rebalancing := httpclient.StatusOf(err) == http.StatusConflict
		if rebalancing {
			c.log.Info("waiting, because Kafka Connect is rebalancing")
		}
		return rebalancing, err
	})
	return response, err
}

func getJSON[T any](ctx context.Context, c *connectCluster, path string) (answer T, err error) {
	response, err := c.call(ctx, http.MethodGet, path)
	if err == nil && json.Unmarshal(response.Body, &answer) != nil {
		err = fmt.Errorf("%s: this is not an answer of Kafka Connect: %s", response, response.Excerpt(response.Body))
	}
	return answer, err
}

type connectorStatus struct {
	Connector instanceStatus
	Tasks     []instanceStatus
}

// instanceStatus is that of a connector or a task.
type instanceStatus struct {
	ID           int
	State, Trace string
}

const (
	stateRunning = "RUNNING"
	stateFailed  = "FAILED"
)

// String names only the class of an exception, whose message may quote the connector's passwords.
func (s instanceStatus) String() string {
	if end := strings.IndexAny(s.Trace+"\n", ": \r\n"); end > 0 {
		return s.State + " (" + s.Trace[:end] + ")"
	}
	return s.State
}

func (c *connectCluster) status(ctx context.Context, name string) (connectorStatus, error) {
	return getJSON[connectorStatus](ctx, c, connectorPath(name)+"/status")
}

// requireHealthy fails with all that is wrong with these connectors.
func (c *connectCluster) requireHealthy(ctx context.Context, names []string) error {
	var faults []string
	for _, name := range names {
		status, err := c.status(ctx, name)
		switch {
		case httpclient.StatusOf(err) == http.StatusNotFound:
			faults = append(faults, fmt.Sprintf("%q does not exist, or has not started", name))
			continue
		case err != nil:
			return err
		case status.Connector.State != stateRunning:
			faults = append(faults, fmt.Sprintf("%q is %s", name, status.Connector))
			continue
		case len(status.Tasks) == 0:
			faults = append(faults, fmt.Sprintf("%q has no tasks", name))
		}
		for _, task := range status.Tasks {
			if task.State != stateRunning {
				faults = append(faults, fmt.Sprintf("task %d of %q is %s", task.ID, name, task))
			}
		}
	}
	if faults != nil {
		return errors.New("not every connector is running: " + strings.Join(faults, "; "))
	}
	c.log.Info("every connector is running", "connectors", len(names))
	return nil
}
