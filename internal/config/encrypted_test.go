package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/internal/secret"
)

func decryptIn(t *testing.T, dir, value string, overrides ...string) (string, error) {
	t.Helper()
	c, err := Load(dir, append(overrides, "a.b="+value), nil)
	if err != nil {
		t.Fatal(err)
	}
	text, _, err := c.Get("a.b")
	return text.Reveal(), err
}

func TestEncryptedValues(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	for folder, password := range map[string]string{dir: "open sesame", other: "another"} {
		if err := (keyFile{filepath.Join(folder, "etl.key"), 10}).create(password); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "etl.key")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key file is not private: %v, %v", info, err)
	}
	c, _ := Load(dir, nil, nil)
	ours, made, err := c.Encrypt(secret.New("päss word"))
	if err != nil || made != "" {
		t.Fatal(made, err)
	}
	// The second is from Java's PBEWithMD5AndDES. The third is stored, so that the format stays readable.
	for _, value := range []string{ours, "ENC(c2FsdHNhbHQY8smrDoCZudyWHB9oQB7R)", "ENC(v1:m61ib32PXwPQgznpzHpQ2SLL0QTRG6UitY+vKHNOeIl1YYr1Nnq2Ur56bvgswWEPs8wVsWou)"} {
		if text, err := decryptIn(t, dir, value); text != "päss word" {
			t.Errorf("%s is %q, %v", value, text, err)
		}
		for name, attempt := range map[string]func() (string, error){
			"another key":    func() (string, error) { return decryptIn(t, other, value) },
			"another offset": func() (string, error) { return decryptIn(t, dir, value, "encrypt.offset=90") },
			"cut short":      func() (string, error) { return decryptIn(t, dir, value[:len(value)-5]+")") },
		} {
			if text, err := attempt(); err == nil || strings.Contains(err.Error(), value[8:20]) {
				t.Errorf("%s with %s is %q, %v", value, name, text, err)
			}
		}
	}
}
