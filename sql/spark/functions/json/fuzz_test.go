package json

import "testing"

func FuzzReaders(f *testing.F) {
	f.Add([]byte(`{"a":[{"b":-1.5e3},{'b':"\ud83d\ude00\n"},null],"c":[[true]]}`), "$.a[*]['b']")
	f.Add([]byte(`1,"a\"b",,"c"d`), "$[0].*")
	f.Fuzz(func(_ *testing.T, text []byte, path string) {
		r := pathReader{scanner: scanner{leniency: pathLeniency}}
		if steps := parsePath(path); steps != nil && r.start(text) > empty {
			r.follow(steps, bare)
		}
		var s scanner
		s.start(text)
		if inferred, ok := withoutEmpty(infer(&s)); ok && s.token != broken {
			spellType(inferred)
		}
		for more, err := true, error(nil); more && err == nil; {
			_, text, more, err = cutField(nil, text, []byte(","))
		}
	})
}
