package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/internal/testserver"
)

var clusters sync.Map // by script

// topic start runs kfake, and appends its settings to application.properties.
// topic partitions NAME COUNT creates a topic, or adds partitions to it.
// topic put NAME PARTITION FILE adds the lines of a file, and topic get NAME prints the messages, both by kcat.
// topic delete NAME removes a topic.
// topic expire NAME PARTITION OFFSET removes the messages before an offset.
func topic(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	if args[0] == "start" {
		cluster := testserver.OwnKafka(t)
		clusters.Store(ts, cluster)
		settings, _ := os.ReadFile(ts.MkAbs("application.properties"))
		settings = fmt.Appendf(settings, "kafka.consumer.kafka.bootstrap.servers=%s\nkafka.producer.kafka.bootstrap.servers=%[1]s\n", cluster.Brokers)
		ts.Check(os.WriteFile(ts.MkAbs("application.properties"), settings, 0o666))
		return
	}
	stored, _ := clusters.Load(ts)
	cluster, name := stored.(*testserver.Cluster), args[1]
	number := func(i int) int {
		n, err := strconv.Atoi(args[i])
		ts.Check(err)
		return n
	}
	var err error
	switch admin := kadm.NewClient(cluster.Client()); args[0] {
	case "partitions":
		if _, err = admin.CreateTopic(t.Context(), int32(number(2)), -1, nil, name); err != nil {
			_, err = admin.UpdatePartitions(t.Context(), number(2), name)
		}
	case "put":
		cluster.Kcat(ts.ReadFile(args[3]), "-P", "-t", name, "-p", args[2])
	case "get":
		fmt.Fprint(ts.Stdout(), cluster.Kcat("", "-C", "-e", "-Z", "-t", name, "-f", `%k|%s\n`))
	case "delete":
		_, err = admin.DeleteTopic(t.Context(), name)
	case "expire":
		_, err = admin.DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: name, Partition: int32(number(2)), At: int64(number(3))}}.Offsets())
	}
	ts.Check(err)
}

const streamJob = `-- job=stream

-- step=1
-- source=streaming_kafka
--  topics=%s
--  schemaDDL=id bigint
--  interval=10ms
--  maxEvents=%d
-- target=temp
--  tableName=batch

-- step=2
-- target=%s
--  connectionName=db
--  tableName=a
-- writeMode=append
select * from batch;

-- step=3
-- target=%[3]s
--  connectionName=db
--  tableName=b
-- writeMode=append
select * from batch;
`

// TestStreamIsExactlyOnce kills a stream at random, and half the time removes its run log too.
// ETL_TEST_KILLS sets the length of the series.
func TestStreamIsExactlyOnce(t *testing.T) {
	kills, _ := strconv.Atoi(os.Getenv("ETL_TEST_KILLS"))
	kills, perBatch := max(kills, 6), 20
	if kills > 6 {
		perBatch = 800
	}
	// The longer series goes past the point at which old receipts are removed.
	for system, batches := range map[string]int{"postgres": kills * 12, "mysql": max(24, (kills-6)*13)} {
		total := batches * perBatch
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			address, cluster, dir := servers[system].open(t), testserver.Kafka(t), t.TempDir()
			name, records := cluster.Topic(3), make([]*kgo.Record, total)
			for i := range records {
				records[i] = &kgo.Record{Topic: name, Partition: int32(i % 3), Value: fmt.Appendf(nil, `{"id":%d}`, i)}
			}
			check(cluster.Client().ProduceSync(t.Context(), records...).FirstErr())
			job := filepath.Join(dir, "job.sql")
			check(os.WriteFile(job, fmt.Appendf(nil, streamJob, name, perBatch, system), 0o666))
			parsed, _ := url.Parse(address)
			db, err := testserver.Open(parsed)
			check(err)
			defer db.Close()
			count := func(query string) (n int) {
				_ = db.QueryRow("select " + query).Scan(&n) // The table may not exist yet.
				return n
			}
			runUntil := func(rows int, linger time.Duration, signal os.Signal) (string, error) {
				var log strings.Builder
				process := exec.CommandContext(t.Context(), "etl", "run", job, "--set", "kafka.consumer.kafka.bootstrap.servers="+cluster.Brokers)
				process.Env, process.Stderr = append(os.Environ(), "ETL_CONN_DB="+address, "ETL_TEMP_DIR="+dir), &log
				check(process.Start())
				for have, moved := 0, time.Now(); have < rows && time.Since(moved) < time.Minute; {
					began := time.Now()
					if now := count("count(*) from b"); now != have {
						have, moved = now, time.Now()
					}
					time.Sleep(10*time.Millisecond + 3*time.Since(began)) // Counting must not starve the stream.
				}
				time.Sleep(linger)
				check(process.Process.Signal(signal))
				err := process.Wait()
				return log.String(), err
			}

			random := rand.New(rand.NewPCG(1, 2))
			for i := range kills {
				if log, err := runUntil(min(total, count("count(*) from b")+1), time.Duration(random.IntN(60))*time.Millisecond, syscall.SIGKILL); !strings.Contains(err.Error(), "killed") {
					t.Fatalf("%v: %s", err, log)
				}
				if i%2 == 1 {
					check(os.RemoveAll(filepath.Join(dir, ".etl")))
				}
			}
			if log, err := runUntil(count("count(*) from b")+1, 0, syscall.SIGTERM); err != nil || count("count(*) from a") != count("count(*) from b") {
				t.Fatalf("the stream was not drained: %v: %s", err, log)
			}
			// With nothing to wait for, the signal would come before the program has started.
			if count("count(*) from b") < total {
				if log, err := runUntil(total, 0, syscall.SIGTERM); err != nil {
					t.Fatalf("%v: %s", err, log)
				}
			}
			for _, table := range []string{"a", "b"} {
				if rows, distinct := count("count(*) from "+table), count("count(distinct id) from "+table); rows != total || distinct != total {
					t.Errorf("%s has %d rows, %d of them distinct, of %d", table, rows, distinct, total)
				}
			}
			if receipts := count("count(*) from etl_receipts"); receipts > 2*66 {
				t.Errorf("%d receipts are kept", receipts)
			}
		})
	}
}
