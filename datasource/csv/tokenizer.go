package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

const (
	// maxRecordBytes bounds memory, and how far an unclosed quote is followed.
	maxRecordBytes = 32 << 20
	// blockBytes are searched for separators at once, so a tokenizer may look
	// at this much of its data's spare capacity.
	blockBytes = 64
)

// errUnfinished says that a record goes on beyond the data.
var errUnfinished = errors.New("unfinished record")

// syntaxError is a record that cannot be split into the right fields.
type syntaxError struct {
	line  int64
	field int // from 0
	cause string
}

func (e *syntaxError) Error() string { return e.cause }

// tokenizer finds the fields of records. It copies nothing: quotes are removed
// only from the fields that are asked for.
type tokenizer struct {
	dialect
	data  []byte
	final bool  // the file ends with data
	pos   int   // of the next record
	line  int64 // of the next record
	// nextQuote saves searching each line of a file that has few quotes.
	nextQuote int
	// starts has, for each record, where its fields start and where one more would.
	starts  []uint32
	scratch []byte
}

// reset starts on data, which begins with a record and, unless it is final, ends with a line.
func (t *tokenizer) reset(data []byte, line int64, final bool) {
	t.data, t.line, t.final = slices.Grow(data, blockBytes), line, final
	t.pos, t.nextQuote, t.starts = 0, -1, t.starts[:0]
}

// find returns the position of the next c, or the end of the data.
func (t *tokenizer) find(c byte, from int) int {
	if i := bytes.IndexByte(t.data[from:], c); i >= 0 {
		return from + i
	}
	return len(t.data)
}

// record adds the next record to starts. After an error, pos and line are still that record's.
func (t *tokenizer) record() error {
	first, pos, line := len(t.starts), t.pos, t.line
	t.starts = append(t.starts, uint32(pos))
	end := t.find(t.newline, pos)
	for t.quote != 0 {
		if t.nextQuote < pos {
			t.nextQuote = t.find(t.quote, pos)
		}
		open := t.nextQuote
		if open >= end {
			break
		}
		t.split(pos, open)
		if start := int(t.starts[len(t.starts)-1]); start != open && (!t.trimLeft || t.skipBlanks(start) != open) {
			// A quote inside a field, as in 5" disk, is a character like any other.
			pos = end
			if i := bytes.Index(t.data[open:end], []byte(t.sep)); i >= 0 {
				pos = open + i
			}
			continue
		}
		field := len(t.starts) - first - 1
		if pos = t.afterQuoted(open); pos < 0 || pos-t.pos > maxRecordBytes {
			return t.unclosed(line, field)
		}
		opened := line
		if pos > end {
			line += int64(bytes.Count(t.data[end:pos], []byte{t.newline}))
			end = t.find(t.newline, pos)
		}
		if !t.atSeparator(pos) {
			pos = t.skipBlanks(pos)
		}
		if t.atSeparator(pos) {
			pos += len(t.sep)
			t.starts = append(t.starts, uint32(pos))
			if pos < end && t.data[pos] == t.quote {
				t.nextQuote = pos
			}
		} else if pos < t.trimCR(pos, end) {
			return &syntaxError{opened, field, fmt.Sprintf("the quote that opens here is closed on line %d, but text follows it; "+
				"double a quote that is part of a value, or set escape, quote or sep to match the file", line)}
		}
	}
	if end-t.pos > maxRecordBytes {
		return &syntaxError{t.line, 0, fmt.Sprintf("the row is longer than the limit of %d MiB", maxRecordBytes>>20)}
	}
	last := t.trimCR(pos, end)
	t.split(pos, last)
	t.starts = append(t.starts, uint32(last+len(t.sep)))
	t.pos, t.line = min(end+1, len(t.data)), line+1
	return nil
}

func (t *tokenizer) unclosed(line int64, field int) error {
	const advice = "; close it, or set quote=none if the file does not use quotes"
	switch {
	case len(t.data)-t.pos > maxRecordBytes:
		return &syntaxError{line, field, fmt.Sprintf("the quote that opens here is not closed within %d MiB, the limit for a row", maxRecordBytes>>20) + advice}
	case t.final:
		return &syntaxError{line, field, "the quote that opens here is never closed" + advice}
	}
	return errUnfinished
}

func (t *tokenizer) atSeparator(pos int) bool {
	rest := t.data[pos:]
	return len(rest) >= len(t.sep) && rest[0] == t.sep[0] && (len(t.sep) == 1 || string(rest[:len(t.sep)]) == t.sep)
}

func (t *tokenizer) skipBlanks(pos int) int {
	for pos < len(t.data) && isBlank(t.data[pos]) && !t.atSeparator(pos) {
		pos++
	}
	return pos
}

func (t *tokenizer) trimCR(from, end int) int {
	for end > from && t.data[end-1] == '\r' {
		end--
	}
	return end
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// afterQuoted returns the position after the quote that closes the one at open, or -1.
func (t *tokenizer) afterQuoted(open int) int {
	for from := open + 1; ; {
		at := t.find(t.quote, from)
		if at == len(t.data) {
			return -1
		}
		escapes := 0
		for at-escapes > from && t.data[at-escapes-1] == t.escape {
			escapes++
		}
		switch {
		case escapes%2 == 1:
			from = at + 1
		case at+1 < len(t.data) && t.data[at+1] == t.quote:
			from = at + 2
		default:
			return at + 1
		}
	}
}

// split adds the field that starts after each separator between from and to.
func (t *tokenizer) split(from, to int) {
	starts := t.starts
	if len(t.sep) > 1 {
		for {
			i := bytes.Index(t.data[from:to], []byte(t.sep))
			if i < 0 {
				t.starts = starts
				return
			}
			from += i + len(t.sep)
			starts = append(starts, uint32(from))
		}
	}
	// One bit a byte leaves the processor one branch to mispredict for a whole
	// block, where a search for each separator has one for every field.
	pattern := uint64(t.sep[0]) * 0x0101010101010101
	for ; from < to; from += blockBytes {
		block := (*[blockBytes]byte)(t.data[from : from+blockBytes])
		found := matches(block[0:], pattern) | matches(block[8:], pattern)<<8
		if left := to - from; left > 16 {
			found |= matches(block[16:], pattern)<<16 | matches(block[24:], pattern)<<24 |
				matches(block[32:], pattern)<<32 | matches(block[40:], pattern)<<40 |
				matches(block[48:], pattern)<<48 | matches(block[56:], pattern)<<56
		}
		for found &= 1<<uint(to-from) - 1; found != 0; found &= found - 1 {
			starts = append(starts, uint32(from+1+bits.TrailingZeros64(found)))
		}
	}
	t.starts = starts
}

// matches returns a bit for each of the first eight bytes that equals those of pattern.
func matches(data []byte, pattern uint64) uint64 {
	const low7, gather = 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	x := binary.LittleEndian.Uint64(data) ^ pattern
	return ^((x&low7 + low7) | x | low7) * gather >> 56
}

// raw returns the field whose start is at this index of starts, as it was written.
func (t *tokenizer) raw(index int) []byte {
	return t.data[t.starts[index] : int(t.starts[index+1])-len(t.sep)]
}

// value returns what a raw field holds, which is valid until the next call.
func (t *tokenizer) value(raw []byte) (text []byte, null bool) {
	for t.trimLeft && len(raw) > 0 && isBlank(raw[0]) {
		raw = raw[1:]
	}
	quoted := len(raw) > 0 && raw[0] == t.quote && t.quote != 0
	for (t.trimRight || quoted) && len(raw) > 0 && isBlank(raw[len(raw)-1]) {
		raw = raw[:len(raw)-1]
	}
	if !quoted {
		return raw, len(raw) == 0 || string(raw) == t.null
	}
	text = raw[1 : len(raw)-1]
	if bytes.IndexByte(text, t.quote) < 0 && (t.escape == t.quote || bytes.IndexByte(text, t.escape) < 0) {
		return text, false
	}
	t.scratch = t.scratch[:0]
	for i := 0; i < len(text); i++ {
		if c := text[i]; (c == t.quote || c == t.escape) && i+1 < len(text) && (text[i+1] == t.quote || text[i+1] == c) {
			i++
		}
		t.scratch = append(t.scratch, text[i])
	}
	return t.scratch, false
}

// texts returns the values of count fields from this index of starts.
func (t *tokenizer) texts(index, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		text, _ := t.value(t.raw(index + i))
		texts[i] = string(text)
	}
	return texts
}

// blank reports whether count fields from this index of starts hold nothing but blanks.
func (t *tokenizer) blank(index, count int) bool {
	for i := range count {
		for _, c := range t.raw(index + i) {
			if !isBlank(c) {
				return false
			}
		}
	}
	return true
}

// showSeparator spells a separator as the key sep takes it.
func showSeparator(sep string) string { return strings.ReplaceAll(sep, "\t", `\t`) }
