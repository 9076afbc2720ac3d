package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// checksum identifies rows in any order. It sums the first four bytes of the
// SHA-256 of each row's comma-joined text, which Go and every database can compute.
type checksum struct{ rows, sum uint64 }

// How each system turns the SHA-256 of the text %s into that number.
const (
	postgresHash = "('x' || left(encode(sha256(convert_to(%s, 'UTF8')), 'hex'), 8))::bit(32)::bigint"
	mysqlHash    = "cast(conv(left(sha2(%s, 256), 8), 16, 10) as unsigned)"
	duckdbHash   = "('0x' || left(sha256(%s), 8))::bigint"
)

func (c *checksum) add(row string) {
	digest := sha256.Sum256([]byte(row))
	c.rows++
	c.sum += uint64(binary.BigEndian.Uint32(digest[:]))
}

// checksumQuery selects the checksum of the values in a table, as one text.
func checksumQuery(hash, values, table string) string {
	row := fmt.Sprintf(hash, "concat_ws(',', "+values+")")
	return "select concat(count(*), ' ', coalesce(sum(" + row + "), 0)) from " + table
}

// match compares the answer to checksumQuery with c.
func (c checksum) match(answer string) error {
	var got checksum
	if _, err := fmt.Sscan(answer, &got.rows, &got.sum); err != nil {
		return fmt.Errorf("read the checksum %q: %w", answer, err)
	}
	return c.equal(got)
}

func (c checksum) equal(got checksum) error {
	if got != c {
		return fmt.Errorf("wrong output: %d rows with checksum %d, want %d rows with checksum %d", got.rows, got.sum, c.rows, c.sum)
	}
	return nil
}
