package files

import "testing"

// AtCrashPoints has hook called between the steps of every write, until the test ends or the next call.
func AtCrashPoints(t testing.TB, hook func()) {
	atCrashPoint = hook
	t.Cleanup(func() { atCrashPoint = func() {} })
}

// SpillEachBatch has partitioned writes sort one batch at a time, until the test ends.
func SpillEachBatch(t testing.TB) {
	usual := runBytes
	runBytes = 1
	t.Cleanup(func() { runBytes = usual })
}

// EncodeReceipt returns a line of a manifest.
var EncodeReceipt = encodeReceipt
