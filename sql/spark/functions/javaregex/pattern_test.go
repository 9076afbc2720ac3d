package javaregex

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func firstMatch(p *Pattern, text string) (groups []string, err error) {
	var m Matcher
	err = m.Each(p, []byte(text), func() bool {
		for i := range p.Groups() + 1 {
			groups = append(groups, string(m.Group(i)))
		}
		return false
	})
	return groups, err
}

func TestBothEnginesFindTheSame(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	pieces := rapid.SampledFrom(strings.Fields(`a b é . \d \W \s [^a] [a-z&&[^b]] (a|ab) (b*) (?:a|) ( ) | * + ? *? {1,2} ^ $ \b \B (?i) (?s) \Q.\E [ \`))
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("abAé1. \n\r😀")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		source, text := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "pattern"), ""), texts.Draw(t, "text")
		p, err := Compile(source)
		if err != nil {
			return
		}
		got, err := firstMatch(p, text)
		if err != nil {
			t.Fatal(err)
		}
		if len(got) > 0 && got[0] == "" && !p.MayBeEmpty {
			t.Fatalf("%s has an empty match in %q", source, text)
		}
		if p.RE2 == "" || p.Exceptions != "" && regexp.MustCompile(p.Exceptions).MatchString(text) {
			return
		}
		if want := regexp.MustCompile(p.RE2).FindStringSubmatch(text); !slices.Equal(got, want) {
			t.Fatalf("%s in %q: %q by backtracking, %q in RE2", source, text, got, want)
		}
	})
}

func TestCommonPatternsRunOnRE2(t *testing.T) {
	for source, want := range map[string]string{
		`^\d{3}-?$`: `\A[0-9]{3}\x{2d}?\z`, `(?i)a(?<n>b)`: `[Aa]([Bb])`, `[^a-c&&[^b]]+?`: `[^ac]+?`, `(?=a)`: ``, `a{2000}`: ``,
	} {
		if p, err := Compile(source); err != nil || p.RE2 != want {
			t.Errorf("%s: got %+v, %v; want %s", source, p, err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for source, want := range map[string]string{
		`(a`: "a ) is missing", `a)`: "closes nothing", `[a`: "a ] is missing", `[z-a]`: "ends before it starts", `+`: `write \+`,
		`a{x}`: `write \{`, `\G`: `\G is not supported`, `(?U)a`: "(?U is not supported", `\p{InGreek}`: `\p{InGreek} is not supported`,
		strings.Repeat("(", 1<<20): "nested more than 200 deep", strings.Repeat(`\pL`, 1<<16): "too large",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", source, err, want)
		}
	}
}

func TestRunawayBacktrackingIsAnError(t *testing.T) {
	p, err := Compile(`^(?:(a)|b|cd)*(?=x)`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := firstMatch(p, strings.Repeat("a", maxStackSlots/2)); err == nil || !strings.Contains(err.Error(), "backtracks too much") {
		t.Errorf("got %v", err)
	}
}

func TestCuttingASurrogatePairIsAnError(t *testing.T) {
	p, err := Compile("")
	if err != nil {
		t.Fatal(err)
	}
	var m Matcher
	if err := m.Each(p, []byte("a😀"), func() bool { return true }); err == nil || !strings.Contains(err.Error(), "emoji") {
		t.Errorf("got %v", err)
	}
}
