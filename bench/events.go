package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

func eventCases() []benchCase {
	file, kafka := bento("file").wants(faster(4)), bento("kafka").wants(faster(3), halfTheMemory)
	return []benchCase{
		{name: "events-file", output: eventFiles{}, peers: []tool{file}},
		{name: "events-file-databroker", output: eventFiles{}, peers: []tool{file}},
		{name: "events-kafka", output: &eventTopic{}, peers: []tool{kafka}},
		{name: "events-kafka-databroker", output: &eventTopic{}, peers: []tool{kafka}},
		{name: "events-postgres-databroker", output: eventTable{}, peers: []tool{bento("postgres").wants(faster(3))}},
		{name: "events-latency-p99", job: "events-kafka", output: &trickle{}, limit: 50 * time.Millisecond},
	}
}

func eventMemoryCases() []benchCase {
	return []benchCase{
		{name: "memory-events-file", job: "events-file", output: eventFiles{}},
		{name: "memory-events-kafka", job: "events-kafka", output: &eventTopic{}},
	}
}

func bento(config string) tool {
	return tool{program: "bento", command: func(*dataset) command {
		return command{"env", "GOGC=400", "bento", "-c", "events/" + config + ".bento"}
	}}
}

// mapped is what the flows make of an event.
var mapped = columns{
	{"event_id", "bigint"}, {"user_id", "bigint"}, {"kind", "text"}, {"sku", "text"},
	{"quantity", "integer"}, {"price", money}, {"country", "text"}, {"created_ms", "bigint"},
}

// eventCount is half the rows, so a million by default.
func (d *dataset) eventCount() int { return int(d.want.lineitem.rows+1) / 2 }

func dropped(id int) bool { return id%4 == 3 }

// generateEvents passes on JSON events of about 225 bytes, the same each time.
// It returns the checksum of what the flows make of them, which drop each fourth.
func generateEvents(count int, emit func(event []byte)) (want checksum) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for id := range count {
		kind := pick("view", "click", "purchase")
		if dropped(id) {
			kind = "test"
		}
		user, sku, quantity := random.IntN(1e7), fmt.Sprintf("SKU-%06d", random.IntN(1e6)), 1+random.IntN(20)
		// No price ends in 0, which a tool would be free to leave out.
		price := fmt.Sprintf("%d.%d%d", random.IntN(1000), random.IntN(10), 1+random.IntN(9))
		country, at := pick("DE", "FR", "US", "JP", "BR", "IN"), 1_700_000_000_000+7*id
		emit(fmt.Appendf(nil, `{"id":%d,"user":%d,"type":"%s","item":"%s","count":%d,"price":%s,"country":"%s","ts":%d,`+
			`"session":"%016x","page":"/shop/%s/%s","device":{"os":"%s","mobile":%t}}`,
			id, user, kind, sku, quantity, price, country, at,
			random.Uint64(), pick(words...), pick(words...), pick("android", "ios", "linux", "windows"), id%3 == 0))
		if kind != "test" {
			want.add(fmt.Sprintf("%d,%d,%s,%s,%d,%s,%s,%d", id, user, kind, sku, quantity, price, country, at))
		}
	}
	return want
}

// addMapped adds a flow's JSON output, whose fields may be in any order.
func (c *checksum) addMapped(body []byte) error {
	var e struct {
		ID       int64       `json:"event_id"`
		User     int64       `json:"user_id"`
		Kind     string      `json:"kind"`
		SKU      string      `json:"sku"`
		Quantity int         `json:"quantity"`
		Price    json.Number `json:"price"`
		Country  string      `json:"country"`
		Created  int64       `json:"created_ms"`
	}
	if err := json.Unmarshal(body, &e); err != nil {
		return fmt.Errorf("wrong output: %w", err)
	}
	c.add(fmt.Sprintf("%d,%d,%s,%s,%d,%s,%s,%d", e.ID, e.User, e.Kind, e.SKU, e.Quantity, e.Price, e.Country, e.Created))
	return nil
}

// eventFiles has a flow read events.jsonl, and write to the folder out.
type eventFiles struct{}

func (eventFiles) reset(_ context.Context, d *dataset) error {
	// Without its state, the flow reads the file again.
	if err := os.RemoveAll(filepath.Join(d.dir, "state", "flows")); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(d.dir, "events.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	d.stream.want = generateEvents(d.eventCount(), func(event []byte) { _, _ = out.Write(append(event, '\n')) })
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}

func (eventFiles) check(_ context.Context, d *dataset) error {
	out := filepath.Join(d.dir, "out")
	paths, err := filepath.Glob(filepath.Join(out, "[^.]*"))
	if err != nil {
		return err
	}
	var got checksum
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(file)
		for err == nil && lines.Scan() {
			err = got.addMapped(lines.Bytes())
		}
		if err := errors.Join(err, lines.Err(), file.Close()); err != nil {
			return err
		}
	}
	return errors.Join(d.stream.want.equal(got), os.RemoveAll(out))
}
