package javaregex

import "testing"

func FuzzCompile(f *testing.F) {
	f.Add(`(?i)(?<n>[a-z&&[^b]]+?)\k<n>{1,2}+|\Q.\E\p{Lu}\x{1F600}\b$`, "aAaa.É😀", `${n}-$1\$`)
	f.Add(`(?x) ^ (?<=a|\d) (?>\R) \0101 \cA [\w\h-] # c`, "1\r\nA", "$0")
	f.Add("", "ß\xf0\x89\x98", "")
	f.Fuzz(func(_ *testing.T, source, text, replacement string) {
		pattern, err := Compile(source)
		if err != nil {
			return
		}
		_, _ = pattern.Replacement(replacement)
		var m Matcher
		// Longer text lets a pattern backtrack up to its time limit.
		_ = m.Each(pattern, []byte(text[:min(len(text), 12)]), func() bool {
			m.Group(0)
			return true
		})
	})
}
