// Package wire is what passes between etl and the process that runs a script.
// The process makes calls by net/rpc, and etl answers them.
package wire

import (
	"bytes"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/etl-run/etl/internal/rows"
)

// Command is the argument that makes etl the process of a script.
const Command = "interpret-script"

// The process's descriptors. Besides these, 1 takes all that the script prints and 2 says why it died.
const (
	CallsFD = iota + 3
	AnswersFD
	PageFD
	// RowsFD is a file for the emitted rows, as JSON lines.
	RowsFD
)

// Page is memory that both processes share, so that it tells where a script was however it ends.
type Page struct {
	// Line and Panic are those of interpreter.Trace. Progress changes with each row.
	Line, Panic, Progress *int32
	memory                []byte
}

// MapPage shares file.
func MapPage(file *os.File) (Page, error) {
	if err := file.Truncate(int64(os.Getpagesize())); err != nil {
		return Page{}, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return Page{}, err
	}
	words := arrow.GetData[int32](memory)
	return Page{&words[0], &words[1], &words[2], memory}, nil
}

// Close ends the use of p.
func (p Page) Close() error { return syscall.Munmap(p.memory) }

// Role is what a script is run as.
type Role uint8

// The roles.
const (
	Source Role = iota
	Target
	Function
)

// Task is what the process has to do.
type Task struct {
	Role Role
	// File is for messages.
	File, Function string
	Text           []byte
	Args           map[string]string
	Zone           string
	Start, End     time.Time
	MemoryMB       int
	// Confined keeps the script from changing anything by itself, and Offline also from seeing the environment.
	Confined, Offline bool
	// Declared are the columns that the step lists, and Input those of a target's rows.
	Declared, Input rows.Schema
}

// InputCursor is the ID of a target's rows.
const InputCursor = 0

// Outcome is what a source or target has done.
type Outcome struct {
	// Declared are the script's columns, and Typed those whose values have all had one Go type.
	Declared, Typed rows.Schema
	// Sample, if set, is one row of JSON from which the same columns follow as from all.
	Sample    []byte
	UsedSQL   bool
	Variables map[string]string
}

// Statement is SQL for the local engine, or for a named connection.
type Statement struct {
	Connection, SQL string
	Parameters      []Parameter
}

// Parameter is a value for a question mark.
type Parameter struct {
	Null bool
	// Kind is Text, Binary, Bool, Numeric or TimestampTZ, for which Text is RFC 3339.
	Kind rows.Kind
	Text string
}

// Cursor is the result of a query.
type Cursor struct {
	ID     int
	Schema rows.Schema
}

// Variable is the answer about one.
type Variable struct {
	Value   string
	Defined bool
}

// Request is an HTTP request through a named connection.
type Request struct {
	Connection, Method, URL string
	Header                  http.Header
	Body                    []byte
}

// Response answers a Request. Failure is set if the status is not 2xx.
type Response struct {
	Status  int
	Header  http.Header
	Body    []byte
	Failure string
}

// RunFilter asks for a job's latest runs.
type RunFilter struct {
	Job   string
	Limit int
}

// Signature is an SQL function's types.
type Signature struct {
	Parameters rows.Schema
	Result     rows.Type
}

// Batch is rows as Arrow IPC. It is empty where there are no more.
type Batch []byte

// Pack encodes a batch.
func Pack(batch arrow.RecordBatch) (Batch, error) {
	var packed bytes.Buffer
	err := ipc.NewWriter(&packed, ipc.WithSchema(batch.Schema())).Write(batch)
	return packed.Bytes(), err
}

// Unpack decodes a batch that is not empty.
func (b Batch) Unpack() (arrow.RecordBatch, error) {
	reader, err := ipc.NewReader(bytes.NewReader(b))
	if err != nil {
		return nil, err
	}
	return reader.Read()
}
