package testserver

import "testing"

// Spark returns the sc:// URL of a Spark Connect server. It runs on this machine as
// the tests' own user, so it can use their folders. All tests share its catalogue.
func Spark(t testing.TB) string {
	t.Helper()
	return setting(t, "ETL_TEST_SPARK")
}
