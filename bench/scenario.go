package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// scenario is a wide case at one size: what it starts from, and what it has to leave.
type scenario struct {
	store store
	shape shape
	rows  int
	// job is the text of etl's file.
	job   string
	flags []string
	// files are the CSV files that the tools and setup read.
	files []csvFileOf
	// setup makes the tables before each run, and upstream those of the source database.
	setup, upstream []string
	// reference is what etl is held to. Where that is a script of many calls, floor is the same statements in one session.
	reference, floor func(*dataset) command
	// result selects what a tool has written to the store. Without it, the tool writes a file to the folder out.
	result string
	want   []part
}

// part is some of a shape's rows.
type part struct {
	span
	// day, if set, keeps the rows of that day, or with otherDays the rest.
	day       string
	otherDays bool
	// suffix follows each row's values.
	suffix string
}

func (p part) keeps(values []string) bool { return p.day == "" || (values[1] == p.day) != p.otherDays }

type csvFileOf struct {
	name string
	how  spelling
	rows part
}

// stored are the rows that a table starts with. Half of the fresh ones change those, and half are new.
func (s *scenario) stored() part { return part{span: span{0, s.rows, 0}} }
func (s *scenario) fresh() part  { return part{span: span{s.rows / 2, s.rows/2 + s.rows, 1}} }

// untouched are the stored rows whose key is not among the fresh ones.
func (s *scenario) untouched() part { return part{span: span{0, s.rows / 2, 0}} }

// file returns the name of a CSV file that reset provides.
func (s *scenario) file(how spelling, rows part) string {
	name := fmt.Sprintf("%s-%d-%d-%s-%s-%t.csv", s.shape.name, rows.end, rows.version, rows.day, how.null, how.braces)
	s.files = append(s.files, csvFileOf{name, how, rows})
	return name
}

func (s *scenario) as(name string) benchCase {
	peers := []tool{tool{program: s.store.program, command: s.reference}.wants(within(1.5))}
	if s.floor != nil {
		peers[0].program = "bash"
		peers = append(peers, tool{program: s.store.program, command: s.floor})
	}
	return benchCase{name: name, job: "wide", flags: s.flags, output: s, peers: peers}
}

func (s *scenario) reset(ctx context.Context, d *dataset) error {
	err := errors.Join(os.MkdirAll(filepath.Join(d.dir, "out"), 0o755), os.WriteFile(filepath.Join(d.dir, "wide.sql"), []byte(s.job), 0o644))
	if s.flags != nil {
		err = errors.Join(err, os.RemoveAll(filepath.Join(d.dir, "state"))) // Or the windows would not be due.
	}
	for _, file := range s.files {
		path := filepath.Join(d.dir, file.name)
		if _, missing := os.Stat(path); missing != nil {
			err = errors.Join(err, s.shape.writeCSV(path, file.how, file.rows.span, file.rows.keeps))
		}
	}
	if s.store.server != "" {
		err = errors.Join(err, d.connect(ctx, s.store.server))
	} else {
		err = errors.Join(err, os.RemoveAll(filepath.Join(d.dir, s.store.file)))
	}
	if err == nil && s.upstream != nil {
		if err = d.connect(ctx, pgSource); err == nil {
			_, _, err = d.run(ctx, d.client(pgSource, s.upstream...))
		}
	}
	if err == nil && s.setup != nil {
		_, _, err = d.run(ctx, s.store.client(d, append(s.setup, "drop table if exists etl_receipts")...))
	}
	return err
}

func (s *scenario) check(ctx context.Context, d *dataset) error {
	if s.result != "" {
		if _, _, err := d.run(ctx, s.store.export(d, s.result)); err != nil {
			return err
		}
	}
	var want checksum
	for _, p := range s.want {
		s.shape.each(p.span, func(values []string) {
			if p.keeps(values) {
				want.addLine(strings.Join(values, ",") + p.suffix)
			}
		})
	}
	out := filepath.Join(d.dir, "out")
	got, err := checksumOfResult(out)
	if err != nil {
		return err
	}
	return errors.Join(want.equal(got), s.discard(out))
}

// discard keeps many small files until the benchmark ends: without a journal, ext4 is slow to create files after it has deleted some.
func (s *scenario) discard(out string) error {
	if s.shape.manyFiles {
		return os.Rename(out, out+"-"+rand.Text())
	}
	return os.RemoveAll(out)
}

// checksumOfResult reads what store.export writes.
func checksumOfResult(out string) (got checksum, err error) {
	if file, err := os.Open(filepath.Join(out, "result.tsv")); err == nil {
		defer file.Close()
		lines, asCSV := bufio.NewScanner(file), strings.NewReplacer("\t", ",", "NULL", "")
		for lines.Buffer(nil, 1<<22); lines.Scan(); {
			got.addLine(asCSV.Replace(lines.Text()))
		}
		return got, lines.Err()
	}
	file, err := os.Open(filepath.Join(out, "result.csv"))
	if err != nil {
		return got, err
	}
	defer file.Close()
	records := csv.NewReader(file)
	for header := true; ; header = false {
		record, err := records.Read()
		if errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		if !header {
			got.addLine(strings.Join(record, ","))
		}
	}
}

// dayOf returns a day of a shape's rows, counted from 0.
func dayOf(n int) string { return shapeStart.AddDate(0, 0, n).Format(time.DateOnly) }
