package files

import "testing"

// AtCrashPoints has hook called between the steps of every write, until the test ends or the next call.
func AtCrashPoints(t testing.TB, hook func()) {
	atCrashPoint = hook
	t.Cleanup(func() { atCrashPoint = func() {} })
}

// EncodeReceipt returns a line of a manifest.
var EncodeReceipt = encodeReceipt
