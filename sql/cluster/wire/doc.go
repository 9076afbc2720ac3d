// Package wire holds the messages of Spark Connect. Apache's Go client keeps its
// own internal, and offers no checkpoints, write options or streamed results.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative connect.proto
