package transformers

import (
	"context"
	"fmt"
	"net/http"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

var kafkaOperation = &datasource.Connector{
	Name:      "KafkaOperation",
	Summary:   "Restarts, pauses, resumes or deletes connectors of Kafka Connect. It does not wait for the change.",
	NewSource: func() datasource.Source { return &operationSource{} },
	HasEffect: true,
	Transient: httpclient.Transient,
}

type operationSource struct {
	Names   []string `key:"connectorName" required:"true" help:"The connectors to act on."`
	Command string   `key:"operationCommand" default:"restart" oneof:"restart,stop,pause,resume,delete" help:"A restart is of every task, and of the connector if it has failed. To stop is to pause."`
	connectKeys
}

func (s *operationSource) Validate(datasource.WriteMode) error { return checkConnectorNames(s.Names) }

func (s *operationSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	cluster, err := s.openCluster(env)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	for _, name := range s.Names {
		switch err := cluster.operate(ctx, s.Command, name); {
		case s.Command == "delete" && httpclient.StatusOf(err) == http.StatusNotFound: // as it is in a retry
			env.Log.Warn("there is no such connector to delete", "connector", name)
		case err != nil:
			return nil, fmt.Errorf("connector %q: %w", name, err)
		default:
			env.Log.Info("Kafka Connect has taken the command", "command", s.Command, "connector", name)
		}
	}
	return noResult(nil)
}

func (c *connectCluster) operate(ctx context.Context, command, name string) (err error) {
	switch path := connectorPath(name); command {
	case "stop", "pause":
		_, err = c.call(ctx, http.MethodPut, path+"/pause")
	case "resume":
		_, err = c.call(ctx, http.MethodPut, path+"/resume")
	case "delete":
		_, err = c.call(ctx, http.MethodDelete, path)
	default:
		err = c.restart(ctx, name)
	}
	return err
}

// restart goes task by task, because Kafka before 3.0 ignores includeTasks.
func (c *connectCluster) restart(ctx context.Context, name string) error {
	status, err := c.status(ctx, name)
	if err != nil {
		return err
	}
	if status.Connector.State == stateFailed || len(status.Tasks) == 0 {
		if _, err := c.call(ctx, http.MethodPost, connectorPath(name)+"/restart"); err != nil {
			return err
		}
	}
	for _, task := range status.Tasks {
		if _, err := c.call(ctx, http.MethodPost, fmt.Sprintf("%s/tasks/%d/restart", connectorPath(name), task.ID)); err != nil {
			return err
		}
	}
	return nil
}
