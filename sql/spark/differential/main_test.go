package differential

import (
	"testing"
	"time"
)

// Spark's answers for times before 1900 depend on the machine's zone, and were recorded in UTC.
func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}
