package main

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/internal/testserver"
)

// mailbox appends Mailpit's settings to application.properties, and sets MAILBOX to a new address.
// mailbox read prints the mails to that address, with their attachments.
func mailbox(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	if len(args) == 0 {
		settings := ts.ReadFile("application.properties") + strings.Join(testserver.SMTP(t), "\n") + "\n"
		ts.Check(os.WriteFile(ts.MkAbs("application.properties"), []byte(settings), 0o666))
		ts.Setenv("MAILBOX", testserver.NewAddress())
		return
	}
	out := ts.Stdout()
	for _, mail := range testserver.Inbox(t, ts.Getenv("MAILBOX")) {
		fmt.Fprintf(out, "%s\n%s\n", mail.Subject, mail.Text)
		for _, attachment := range mail.Attachments {
			fmt.Fprintf(out, "%s\n%s", attachment.FileName, strings.ReplaceAll(attachment.Content, "\r\n", "\n"))
		}
	}
}

// touch TIME FILE… sets modification times.
func touch(ts *testscript.TestScript, _ bool, args []string) {
	at, err := time.Parse(time.RFC3339, args[0])
	ts.Check(err)
	for _, file := range args[1:] {
		ts.Check(os.Chtimes(ts.MkAbs(file), at, at))
	}
}

// kafka start sets KAFKA to the address of a kfake cluster whose topics have two partitions.
// kafka produce|transact TOPIC PARTITION COUNT adds messages.
// kafka commit TOPIC PARTITION OFFSET GROUP commits an offset.
func kafka(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "start" {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, args[1:]...))
		ts.Check(err)
		ts.Defer(cluster.Close)
		ts.Setenv("KAFKA", cluster.ListenAddrs()[0])
		return
	}
	options := []kgo.Opt{kgo.SeedBrokers(ts.Getenv("KAFKA")), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)}
	if args[0] == "transact" {
		options = append(options, kgo.TransactionalID("test"))
	}
	client, err := kgo.NewClient(options...)
	ts.Check(err)
	defer client.Close()
	ctx, topic := context.Background(), args[1]
	partition, _ := strconv.Atoi(args[2])
	n, _ := strconv.Atoi(args[3])
	switch args[0] {
	case "commit":
		var offsets kadm.Offsets
		offsets.AddOffset(topic, int32(partition), int64(n), -1)
		ts.Check(kadm.NewClient(client).CommitAllOffsets(ctx, args[4], offsets))
		return
	case "transact":
		ts.Check(client.BeginTransaction())
		defer func() { ts.Check(client.EndTransaction(ctx, kgo.TryCommit)) }()
	}
	for range n {
		ts.Check(client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte("x")}).FirstErr())
	}
}

// kafkaconnect FILE sets CONNECT to the URL of a stand-in for the REST API of
// Kafka Connect, with the login ops:hunter22. FILE maps each connector to its
// state and those of its tasks. The first request for a change meets a
// rebalance, and those that succeed are listed in connect.log.
func kafkaConnect(ts *testscript.TestScript, _ bool, args []string) {
	c := &connectStandIn{log: ts.MkAbs("connect.log")}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &c.states))
	routes := http.NewServeMux()
	routes.HandleFunc("GET /connectors", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, slices.AppendSeq([]string{}, maps.Keys(c.states)))
	})
	routes.HandleFunc("GET /connectors/{name}/status", c.status)
	routes.HandleFunc("PUT /connectors/{name}/pause", c.change(http.StatusAccepted, func(name string, _ int) { c.setAll(name, "PAUSED") }))
	routes.HandleFunc("PUT /connectors/{name}/resume", c.change(http.StatusAccepted, func(name string, _ int) { c.setAll(name, "RUNNING") }))
	routes.HandleFunc("POST /connectors/{name}/restart", c.change(http.StatusNoContent, func(name string, _ int) { c.states[name][0] = "RUNNING" }))
	routes.HandleFunc("POST /connectors/{name}/tasks/{task}/restart", c.change(http.StatusNoContent, func(name string, task int) { c.states[name][task+1] = "RUNNING" }))
	routes.HandleFunc("DELETE /connectors/{name}", c.change(http.StatusNoContent, func(name string, _ int) { delete(c.states, name) }))
	var one sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		one.Lock()
		defer one.Unlock()
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "hunter22" {
			refuse(w, http.StatusUnauthorized, "no login")
			return
		}
		routes.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv("CONNECT", strings.TrimPrefix(server.URL, "http://"))
}

type connectStandIn struct {
	states       map[string][]string
	log, changes string
	rebalanced   bool
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, map[string]any{"error_code": status, "message": message})
}

func (c *connectStandIn) status(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if c.states[name] == nil {
		refuse(w, http.StatusNotFound, "no status for "+name)
		return
	}
	var instances []map[string]any
	for i, state := range c.states[name] {
		instance := map[string]any{"state": state, "worker_id": "worker:8083"}
		if i > 0 {
			instance["id"] = i - 1
		}
		if state == "FAILED" {
			instance["trace"] = "org.apache.kafka.connect.errors.ConnectException: no driver for jdbc:x://h?password=hunter33\n\tat a.B.c(B.java:1)"
		}
		instances = append(instances, instance)
	}
	answer(w, http.StatusOK, map[string]any{"name": name, "type": "sink", "connector": instances[0], "tasks": instances[1:]})
}

func (c *connectStandIn) setAll(name, state string) {
	c.states[name] = slices.Repeat([]string{state}, len(c.states[name]))
}

func (c *connectStandIn) change(status int, apply func(name string, task int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch name := r.PathValue("name"); {
		case !c.rebalanced:
			c.rebalanced = true
			refuse(w, http.StatusConflict, "a rebalance is expected")
		case c.states[name] == nil:
			refuse(w, http.StatusNotFound, "unknown connector "+name)
		default:
			task, _ := strconv.Atoi(r.PathValue("task"))
			apply(name, task)
			c.changes += r.Method + " " + r.URL.EscapedPath() + "\n"
			_ = os.WriteFile(c.log, []byte(c.changes), 0o666) // The script compares it.
			w.WriteHeader(status)
		}
	}
}

// unzip FILE prints the name and content of each entry.
func unzip(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := zip.OpenReader(ts.MkAbs(args[0]))
	ts.Check(err)
	defer archive.Close()
	for _, entry := range archive.File {
		content, err := fs.ReadFile(archive, entry.Name)
		ts.Check(err)
		fmt.Fprintf(ts.Stdout(), "%s: %s", entry.Name, content)
	}
}
