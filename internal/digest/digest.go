// Package digest makes short keys of texts that are too long or too private to store.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Of returns 32 hex digits that differ for any other list of parts. Run logs
// and receipts hold them, so how they are made must not change.
func Of(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
