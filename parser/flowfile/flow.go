// Package flowfile turns both formats of streaming flow, event-process-flow and
// DataBroker, into one typed graph.
package flowfile

import (
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/parser"
)

// Flow is a checked graph without cycles.
type Flow struct {
	Name string
	// Nodes are in an order in which each comes before those that it links to.
	Nodes []*Node

	deadEnds parser.Errors
}

// Runnable returns an error if the output of a step goes nowhere, which Load only warns of.
func (f *Flow) Runnable() error {
	if len(f.deadEnds) > 0 {
		return f.deadEnds
	}
	return nil
}

// Node is one element of a flow.
type Node struct {
	// Name is unique in the flow. State and dead letters are kept under it.
	Name string
	Pos  parser.Pos
	// Work is a *Source, *Transform, *Filter, *Aggregation, *Mapping or *Sink.
	Work Work
	// Next are the nodes that it can pass events to, each once. A source passes every event to all.
	Next []*Node
	// OnError takes the events that the node rejects. Without it they go to the dead-letter file.
	OnError *Node
	// OnRetry takes the events that a sink could not store for now. Without it they are tried again.
	OnRetry *Node
}

// Work is what a node does.
type Work interface{ isWork() }

func (*Source) isWork()      {}
func (*Transform) isWork()   {}
func (*Filter) isWork()      {}
func (*Aggregation) isWork() {}
func (*Mapping) isWork()     {}
func (*Sink) isWork()        {}

// Source reads events.
type Source struct{ Config event.SourceConfig }

// Sink writes events. A nil Config writes them to the log.
type Sink struct{ Config event.SinkConfig }

// Code is rules or an expression, as text that has parsed without error.
type Code struct {
	Text string
	// Pos is where Text starts, in the flow file or in a file of its own.
	Pos parser.Pos
}

// IsZero reports whether there is no code.
func (c Code) IsZero() bool { return c.Text == "" }

// Format says how the body of an event is written.
type Format struct {
	// Type is json, xml, csv, avro or cloudEvent.
	Type       string
	Separator  rune
	FieldNames []string
	// Schemas are Avro's, the default one first.
	Schemas []AvroSchema
}

// AvroSchema is the content of a schema file.
type AvroSchema struct {
	// FileName is without folder and extension.
	FileName, Text string
}

// Rules is what a Transform and an Aggregation share.
type Rules struct {
	Program Code
	// Variables is the JSON object that Environment starts as, or nil.
	Variables     []byte
	Input, Output Format
	Database      *Database
	// Key is an expression, or with KeyIsProgram rules that set OUT. Without it the event's key is used.
	Key          Code
	KeyIsProgram bool
	// KeepsState keeps Environment.cache in checkpoints.
	KeepsState bool
	Timeout    time.Duration
	LogResults bool
}

// Database is what rules query or look up. One of URL and Topic is set.
type Database struct {
	Name     string
	URL      secret.Value
	User     string
	Password secret.Value
	Topic    *kafka.SourceConfig
}

// Transform runs rules on each event. OUTPUT.branch picks among the node's Next by name.
type Transform struct {
	Rules
	// Workers is how many events may be in the rules at once; 0 unless async is set.
	Workers int
	// Deduplicate drops an event whose key has passed within this time.
	Deduplicate time.Duration
}

// Aggregation runs rules on the events that have gathered under a key.
type Aggregation struct {
	Rules
	// It fires at Count events, when Trigger sets OUT to true, or after Idle without an event, as far as they are set.
	Count   int
	Trigger Code
	Idle    time.Duration
}

// Filter routes events by conditions.
type Filter struct {
	// Inputs are tried in order.
	Inputs []Format
	// All runs every block whose condition holds, not only the first.
	All     bool
	Blocks  []Block
	Default Block
}

// Block is one route of a Filter.
type Block struct {
	// Condition is zero for a default block that always applies.
	Condition Code
	// Next is an index into the node's Next, or Decline.
	Next int
	// Output is nil to keep the bytes.
	Output *Format
	Log    *Log
}

// Decline is the destination that ends an event.
const Decline = -1

// Log is a line that a block writes when it matches. Its parts are expressions, of which all but Message may be zero.
type Log struct {
	Level                           string
	Message, EventID, Input, Output Code
}
