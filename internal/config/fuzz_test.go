package config

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func FuzzFiles(f *testing.F) {
	f.Add([]byte("# a\r\nshop.postgres.url = jdbc:postgresql://h/d\\\n  ?a=\\u00e9\nb: ${env:B}\n"), []byte("\x00\x00\x00\x02\x00\x00\x00\x5b\x00\x00\x00\x63"), "AAAAAAAAAAAAAAAAAAAAAA==")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, properties, key []byte, sealed string) {
		path := filepath.Join(dir, "a.properties")
		if err := errors.Join(os.WriteFile(path, properties, 0o600), os.WriteFile(filepath.Join(dir, "etl.key"), key, 0o600)); err != nil {
			t.Fatal(err)
		}
		_, _ = readFile(path)
		empty, err := Load(dir, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = empty.decrypt(sealed)
	})
}
