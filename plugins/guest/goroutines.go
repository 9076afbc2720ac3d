package guest

import (
	"bytes"
	"runtime"
	"time"
)

// goroutineGrace is how long a goroutine that has done its work may take to end.
const goroutineGrace = 2 * time.Second

// awaitGoroutines fails a script that has returned before its goroutines, since
// the rows that they have yet to emit or send would be lost.
func awaitGoroutines() {
	stacks := make([]byte, 1<<20)
	for start := time.Now(); hasScriptGoroutine(stacks[:runtime.Stack(stacks, true)]); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > goroutineGrace {
			die("the function has returned while a goroutine of the script is still running, whose work would be lost; end it, as by closing its channel, or wait for it with a sync.WaitGroup")
		}
	}
}

// hasScriptGoroutine reads the stacks because the library starts goroutines for a script too.
func hasScriptGoroutine(stacks []byte) bool {
	for _, sign := range []string{"traefik/yaegi/interp.", "etl/plugins/interpreter.", "created by sync.(*WaitGroup).Go"} {
		if bytes.Contains(stacks, []byte(sign)) {
			return true
		}
	}
	return false
}
