// Package differential tests the Spark dialect against real Spark.
//
// Each line of testdata/GROUP.sql is a case. record.py writes Spark's answers to
// testdata/GROUP.jsonl, and the test replays the cases on the embedded engine.
package differential
