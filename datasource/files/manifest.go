package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/durable"
)

const (
	manifestHeader = "etl receipts, version 1\n"
	// instantLayout has one width, so that instants compare as bytes.
	instantLayout = "2006-01-02T15:04:05.000000000Z"
)

// manifest is the path of a target's receipts: a header, then a line for each.
// It grows at its end, and an unfinished last line does not count.
type manifest string

func (p place) manifest() manifest { return manifest(p.path(manifestSuffix)) }

// entry is a line of a manifest. Tabs set its first fields apart, so that a search decodes nothing.
type entry struct {
	line                              []byte
	series, start, end, slot, details []byte
}

type receiptDetails struct {
	Job         string `json:"job"`
	Step        string `json:"step"`
	RunID       string `json:"run"`
	Rows        int64  `json:"rows"`
	Fingerprint string `json:"fingerprint"`
	Pins        string `json:"pins,omitempty"`
}

func encodeReceipt(r datasource.Receipt) []byte {
	details, _ := json.Marshal(receiptDetails{r.Job, r.Step, r.RunID, r.Rows, r.Fingerprint, r.Pins}) // Strings always marshal.
	return fmt.Appendf(nil, "%s\t%s\t%s\t%q\t%s\n", r.Series, instant(r.Start), instant(r.End), r.Slot, details)
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(instantLayout)
}

func parseEntry(line []byte) (e entry, ok bool) {
	e.line, e.details = line, line
	for _, field := range [...]*[]byte{&e.series, &e.start, &e.end, &e.slot} {
		*field, e.details, ok = bytes.Cut(e.details, []byte{'\t'})
	}
	return e, ok
}

func (e entry) receipt() (r datasource.Receipt, err error) {
	var d receiptDetails
	if err := json.Unmarshal(e.details, &d); err != nil {
		return r, err
	}
	r = datasource.Receipt{Job: d.Job, Series: string(e.series), Step: d.Step, Fingerprint: d.Fingerprint, Pins: d.Pins, RunID: d.RunID, Rows: d.Rows}
	if r.Slot, err = strconv.Unquote(string(e.slot)); err != nil || len(e.start) == 0 {
		return r, err
	}
	if r.Start, err = time.Parse(instantLayout, string(e.start)); err == nil {
		r.End, err = time.Parse(instantLayout, string(e.end))
	}
	return r, err
}

// overlaps takes instants. An empty range overlaps nothing, nor does an entry without a span.
func (e entry) overlaps(from, to string) bool { return string(e.start) < to && from < string(e.end) }

// scan visits the entries, and returns where the next would start. A missing manifest has none.
func (m manifest) scan(visit func(entry) error) (end int64, err error) {
	file, err := os.Open(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), math.MaxInt)
	lines.Split(finishedLines)
	for number := 1; lines.Scan(); number++ {
		switch e, ok := parseEntry(lines.Bytes()); {
		case number == 1 && string(e.line) != manifestHeader:
			err = errors.New("the file is damaged, or from a newer version of etl")
		case number == 1:
		case !ok:
			err = errors.New("the line is damaged")
		default:
			err = visit(e)
		}
		if err != nil {
			return 0, fmt.Errorf("%s, line %d: %w; without its receipts rows could be written twice, so restore the file, or remove it to accept that", m, number, err)
		}
		end += int64(len(lines.Bytes()))
	}
	return end, lines.Err()
}

func finishedLines(data []byte, _ bool) (int, []byte, error) {
	if size := bytes.IndexByte(data, '\n') + 1; size > 0 {
		return size, data[:size], nil
	}
	return 0, nil, nil
}

// find returns the receipts that datasource.ReceiptKeeper calls like this one, and the manifest's end.
func (m manifest) find(like datasource.Receipt) (found []datasource.Receipt, end int64, err error) {
	slot, from, to := strconv.Quote(like.Slot), instant(like.Start), instant(like.End)
	end, err = m.scan(func(e entry) error {
		if string(e.series) != like.Series || string(e.slot) != slot && !e.overlaps(from, to) {
			return nil
		}
		receipt, err := e.receipt()
		found = append(found, receipt)
		return err
	})
	return found, end, err
}

// admit checks that receipt can be added, and returns at which offset.
func (m manifest) admit(receipt datasource.Receipt) (int64, error) {
	found, end, err := m.find(datasource.Receipt{Series: receipt.Series, Slot: receipt.Slot})
	if err != nil {
		return 0, err
	}
	for _, other := range found {
		if other.Step == receipt.Step {
			return 0, datasource.ErrReceiptExists
		}
	}
	if err := checkWritable(string(m)); !errors.Is(err, fs.ErrNotExist) {
		return end, err
	}
	return 0, nil
}

// put makes line, at offset, the manifest's last. So it can be repeated, and replaces a torn one.
func (m manifest) put(line []byte, offset int64) (err error) {
	file, err := os.OpenFile(string(m), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size < offset { // Someone has removed or cut the file since.
		offset, err = m.scan(func(entry) error { return nil })
	}
	if err != nil {
		return err
	}
	if offset == 0 {
		line = append([]byte(manifestHeader), line...)
	}
	if err := file.Truncate(offset); err != nil {
		return err
	}
	atCrashPoint()
	if _, err := file.WriteAt(line, offset); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || offset > 0 {
		return err
	}
	return durable.SyncFolder(filepath.Dir(string(m)))
}

// remove takes out and counts the entries that match, by way of a copy at scratch. An empty manifest goes too.
func (m manifest) remove(scratch string, matches func(entry) bool) (removed int64, err error) {
	old, err := statIfExists(string(m))
	if old == nil {
		return 0, err
	}
	defer func() { _ = os.Remove(scratch) }() // or the next write sweeps it
	kept := false
	err = writeSynced(scratch, func(file *os.File) error {
		w := bufio.NewWriter(file) // Flush reports the first failure.
		_, _ = w.WriteString(manifestHeader)
		_, err := m.scan(func(e entry) error {
			if matches(e) {
				removed++
			} else {
				kept = true
				_, _ = w.Write(e.line)
			}
			return nil
		})
		return errors.Join(err, w.Flush(), inherit(scratch, old))
	})
	if err != nil || removed == 0 {
		return 0, err
	}
	atCrashPoint()
	if kept {
		err = os.Rename(scratch, string(m))
	} else {
		err = os.Remove(string(m))
	}
	return removed, errors.Join(err, durable.SyncFolder(filepath.Dir(string(m))))
}
