package testserver

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster is a Kafka cluster without a login.
type Cluster struct {
	// Brokers is the value for bootstrap.servers.
	Brokers string

	t    testing.TB
	dir  string
	stop func()
}

// Kafka returns the cluster that ETL_TEST_KAFKA names, or else OwnKafka.
func Kafka(t testing.TB) *Cluster {
	t.Helper()
	if brokers := os.Getenv("ETL_TEST_KAFKA"); brokers != "" {
		return &Cluster{t: t, Brokers: brokers}
	}
	return OwnKafka(t)
}

// OwnKafka starts kfake, a simulation, in a process that lasts as long as the test.
func OwnKafka(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir(), Brokers: "127.0.0.1:0,127.0.0.1:0"}
	c.Start()
	t.Cleanup(c.Stop)
	return c
}

// At one path, the program is linked only when it has changed.
var buildKfake = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(cache, "etl-test-servers", "kfake")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "github.com/etl-run/etl/internal/testserver/kfake").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building kfake: %w: %s", err, output)
	}
	return program, nil
})

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Start brings a cluster from OwnKafka back after Stop, with its messages and offsets.
func (c *Cluster) Start() {
	brokers, stop, err := StartKfake(c.dir, c.Brokers)
	c.check(err)
	c.Brokers, c.stop = brokers, stop
}

// StartKfake runs kfake with a broker at each of the loopback addresses, and returns them
// with a free port for each 0. Without a folder, it keeps its messages in memory.
func StartKfake(dir, addresses string) (brokers string, stop func(), err error) {
	program, err := buildKfake()
	if err != nil {
		return "", nil, err
	}
	process := exec.Command(program, "-dir", dir, "-brokers", addresses)
	process.Stderr = os.Stderr
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, process.Start()); err != nil {
		return "", nil, err
	}
	stop = sync.OnceFunc(func() { _, _ = input.Close(), process.Wait() })
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("starting kfake: %w", err)
	}
	return strings.TrimSpace(line), stop, nil
}

// Stop ends a cluster from OwnKafka.
func (c *Cluster) Stop() { c.stop() }

// Client returns a client that is closed when the test ends. It writes to the partition that a record names.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(c.Brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	c.check(err)
	c.t.Cleanup(client.Close)
	return client
}

// Topic creates a topic with a new name. Settings are names and values in turn.
func (c *Cluster) Topic(partitions int32, settings ...string) string {
	name, configs := "test_"+strings.ToLower(rand.Text()[:12]), map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	_, err := kadm.NewClient(c.Client()).CreateTopic(c.t.Context(), partitions, -1, configs, name)
	c.check(err)
	return name
}

// Kcat runs that client, which shares no code with ours, and returns its output.
func (c *Cluster) Kcat(input string, arguments ...string) string {
	c.t.Helper()
	if _, err := exec.LookPath("kcat"); err != nil && os.Getenv("ETL_TEST_SERVERS") != "required" {
		c.t.Skip("kcat is not installed; `make test-servers` brings it")
	}
	if arguments[0] == "-C" {
		arguments = append(arguments, "-X", "fetch.wait.max.ms=10")
	}
	process := exec.CommandContext(c.t.Context(), "kcat", append([]string{"-q", "-b", c.Brokers}, arguments...)...)
	process.Stdin, process.Stderr = strings.NewReader(input), os.Stderr
	output, err := process.Output()
	c.check(err)
	return string(output)
}
