package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

var (
	flowFaults = flag.Int("flow.faults", 4, "faults that TestFlowCrash lands in the work of each flow")
	flowEvents = flag.Int("flow.events", 8000, "events that TestFlowCrash sends each flow at least")
	flowSeed   = flag.Uint64("flow.seed", 1, "seed of TestFlowCrash's faults")
)

// TestFlowCrash feeds each kind of flow a stream, disturbs it again and again,
// and compares its output with what it has been fed.
func TestFlowCrash(t *testing.T) {
	for name, open := range map[string]func(*faultSeries) flowPath{
		"file-file": newFilePath, "kafka-kafka": newTopicPath, "kafka-postgres": newTablePath,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &faultSeries{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(*flowSeed, 0)), landed: map[string]int{}}
			s.path = open(s)
			s.run()
		})
	}
}

// flowPath is the two ends of a flow.
type flowPath interface {
	// feed adds the events with the IDs from first up to end.
	feed(first, end int)
	// progress grows when the sink takes events.
	progress() int64
	// pending says whether there is work that no checkpoint has.
	pending() bool
	faults() []flowFault
	// finish returns when the flow has committed all events.
	finish()
	// verify checks the output, and describes it.
	verify() string
}

// flowFault's strike says whether it has landed in work.
type flowFault struct {
	name   string
	strike func() bool
}

// faultSeries is a flow, its input and the count of its faults.
type faultSeries struct {
	t      *testing.T
	dir    string
	random *rand.Rand
	path   flowPath
	// second is the instance that comes and goes.
	first, second *flowProcess
	// Events are fed in bursts up to the quota, and trickle after that.
	fed, quota, burst int
	landed            map[string]int
}

func (s *faultSeries) run() {
	share := *flowEvents / *flowFaults / 2
	s.burst = share/8 + 1
	s.first = s.start("first")
	var due []flowFault
	landed, missed := 0, 0
	for landed < *flowFaults {
		// Each kind has its turn, in an order that differs from round to round.
		if len(due) == 0 {
			due = s.path.faults()
			s.random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		}
		s.quota = (2*landed + 1) * share
		s.feedUntilProgress()
		s.quota += share
		for range 1 + s.random.IntN(6) {
			s.feed()
			time.Sleep(time.Duration(s.random.Int64N(int64(4 * time.Millisecond))))
		}
		if fault := due[0]; fault.strike() {
			s.landed[fault.name]++
			landed, due = landed+1, due[1:]
		} else if missed++; missed > 20+*flowFaults {
			s.t.Fatalf("the faults miss the work: %d missed, and these landed: %v", missed, s.landed)
		}
	}
	for s.quota = *flowEvents; s.fed < s.quota; {
		s.feed()
	}
	s.path.finish()
	if s.second != nil {
		s.stop(s.second, syscall.SIGTERM)
	}
	s.stop(s.first, syscall.SIGTERM)
	s.t.Logf("%d events; faults in work: %v; beside it: %d; %s", s.fed, s.landed, missed, s.path.verify())
}

func (s *faultSeries) feed() {
	end := s.fed + max(4, min(s.burst, s.quota-s.fed))
	s.path.feed(s.fed, end)
	s.fed = end
}

func (s *faultSeries) feedUntil(what string, done func() bool) {
	s.waitFor(what, func() bool { s.feed(); return done() })
}

func (s *faultSeries) feedUntilProgress() {
	before := s.path.progress()
	s.feedUntil("output", func() bool { return s.path.progress() > before })
}

func (s *faultSeries) waitFor(what string, done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		for _, p := range []*flowProcess{s.first, s.second} {
			if p != nil && len(p.exited) > 0 {
				s.t.Fatalf("the flow has ended by itself: %v\n%s", <-p.exited, &p.log)
			}
		}
		if time.Now().After(deadline) {
			s.stop(s.first, syscall.SIGKILL)
			s.t.Fatalf("still waiting for %s after the faults %v\n%s", what, s.landed, &s.first.log)
		}
	}
}

func (s *faultSeries) kill() bool {
	s.stop(s.first, syscall.SIGKILL)
	landed := s.path.pending()
	s.first = s.start("first")
	return landed
}

type flowProcess struct {
	*exec.Cmd
	log    bytes.Buffer
	exited chan error
}

func (s *faultSeries) start(instance string) *flowProcess {
	p := &flowProcess{Cmd: exec.CommandContext(s.t.Context(), "etl", "run", "job.sql", "--instance", instance), exited: make(chan error, 1)}
	p.Dir, p.Env, p.Stderr = s.dir, append(os.Environ(), "ETL_HOME="+filepath.Join(s.dir, "home")), &p.log
	must(s.t, p.Start())
	go func() { p.exited <- p.Wait() }()
	return p
}

func (s *faultSeries) stop(p *flowProcess, signal syscall.Signal) {
	_ = p.Process.Signal(signal)
	err := <-p.exited
	if !p.ProcessState.Exited() && p.log.Len() == 0 {
		return // the signal came before the program had started
	}
	if p.ProcessState.Exited() != (signal == syscall.SIGTERM) || signal == syscall.SIGTERM && err != nil {
		s.t.Fatalf("after the signal %q: %v\n%s", signal, err, &p.log)
	}
}

// writeFlow has checkpoints follow each other closely, so that faults land in them too.
func (s *faultSeries) writeFlow(name, text string) {
	s.write(name, text)
	s.write("job.sql", fmt.Sprintf("-- job=crash\n\n-- step=flow\n-- source=flow\n--  filePath=%s\n--  checkpointInterval=20ms\n", name))
}

func (s *faultSeries) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
}
