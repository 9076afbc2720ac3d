// Package collector tunes the garbage collector, unless GOGC is set.
package collector

import (
	"os"
	"runtime/debug"
)

// How far the heap grows between collections, in percent. Batches of rows are large and
// short-lived beside a small live heap, so Go's default would collect after every few of
// them. A flow's queues make its live heap large enough for the default.
const (
	batchGrowth  = 300
	frugalGrowth = 100
)

// With so few imports this runs before the large libraries fill their tables, which would set off two collections.
func init() { setGrowth(batchGrowth) }

// SaveMemory collects more often.
func SaveMemory() { setGrowth(frugalGrowth) }

func setGrowth(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
