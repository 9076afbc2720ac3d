package flow

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
)

func FuzzStoredState(f *testing.F) {
	f.Add([]byte(`{"states":{"source":{"in":"e30="},"sink":{}}}`))
	f.Add([]byte(`{"version":1,"node":"a","key":null,"body":{"base64":"/w=="},"headers":[{"name":"a","value":"b"}]}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, body []byte) {
		if l, err := parseLetter(body); err == nil {
			l.event()
		}
		header := fmt.Appendf(nil, checkpointHeader, checkpointVersion, crc32.ChecksumIEEE(body))
		if err := os.WriteFile(filepath.Join(dir, checkpointFile), append(header, body...), 0o600); err != nil {
			t.Fatal(err)
		}
		s, _ := openStore(dir)
		s.close()
	})
}
