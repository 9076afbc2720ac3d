package flowfile

import (
	"math/big"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser/hocon"
)

var (
	reference = lazy.Regexp(`\$\{(env|file|vault):[^{}]+\}`)
	variable  = lazy.Regexp(`\$\{[A-Za-z0-9_]+\}`)
	// ciphertext is how the vendor and its libraries mark an encrypted value.
	ciphertext = lazy.Regexp(`^(enc:|ENC\(.*\)$|\$\{decode:)`)
)

const useReference = "write the value as ${env:NAME}, ${file:PATH} or ${vault:PATH#KEY}"

// An expansion is a scalar with its variables and references filled in.
type expansion struct {
	text string
	// known is false for a value that is absent, reported, or has references that an offline check leaves.
	known bool
	// private says that no message may show the text.
	private bool
}

func (e entry) expand() expansion {
	if !e.isSet() {
		return expansion{}
	}
	if !e.is(hocon.Scalar) || e.value.Tag != "" {
		e.must("be a single value, such as text or a number")
		return expansion{}
	}
	x, ok := e.texts[e.value]
	if !ok {
		x = e.fillIn()
		e.texts[e.value] = x
	}
	if !e.spend(len(x.text), e.pos) {
		return expansion{}
	}
	return x
}

func (e entry) fillIn() expansion {
	written := e.value.Text
	x := expansion{written, true, e.value.Private}
	unread := reference().ReplaceAllString(written, "")
	if e.yaml[e.value.Pos.File] {
		unread = variable().ReplaceAllString(unread, "")
		x.text = variable().ReplaceAllStringFunc(written, func(use string) string {
			text, ok := hocon.Getenv(e.Environ, use[2:len(use)-1])
			if !ok {
				e.fail(e.pos, "%s has %s, and that environment variable is not set", e.key, use)
			}
			if x.known, x.private = x.known && ok, true; !e.spend(len(text), e.pos) {
				return ""
			}
			return text
		})
	}
	if strings.Contains(unread, "${") && !x.private && !ciphertext().MatchString(written) {
		e.warn(e.pos, "%s has a ${ that is taken as text; for a variable, write ${env:NAME}", e.key)
	}
	if x.known && reference().MatchString(written) {
		if e.Resolve == nil {
			return expansion{x.text, false, true}
		}
		resolved, err := e.Resolve(x.text)
		if err != nil {
			e.fail(e.pos, "%s: %v", e.key, err)
		}
		return expansion{resolved.Reveal(), err == nil, true}
	}
	return x
}

func (e entry) text() string { return e.expand().text }

// name returns text that is not empty.
func (e entry) name() string {
	x := e.expand()
	if x.known && strings.TrimSpace(x.text) == "" {
		e.must("not be empty")
	}
	return x.text
}

// shown quotes the value for a message.
func (e entry) shown() string {
	if e.value.Private {
		return "(from the environment)"
	}
	return strconv.Quote(e.value.Text)
}

// hint suggests the known word nearest to the value.
func (e entry) hint(known []string) string { return suggest.Hint(e.text(), known) }

func (e entry) secret() secret.Value {
	text := e.text()
	if e.is(hocon.Scalar) && ciphertext().MatchString(e.value.Text) {
		e.fail(e.pos, "%s is encrypted in a way that etl cannot read; %s", e.key, useReference)
	}
	return secret.New(text)
}

// words returns the items of a list, or of text with commas.
func (e entry) words() []string {
	var words []string
	for _, item := range e.list() {
		x := item.expand()
		for word := range strings.SplitSeq(x.text, ",") {
			if word = strings.TrimSpace(word); word != "" || !x.known {
				words = append(words, word)
			}
		}
		if !x.known && x.text == "" {
			return words
		}
	}
	if e.isSet() && words == nil {
		e.must("not be empty")
	}
	return words
}

// path makes a path absolute. A relative one starts at the flow's folder.
func (e entry) path() keys.Path {
	if text := e.name(); text != "" {
		return keys.Path(e.absolute(text))
	}
	return ""
}

func (l *loader) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.dir, path)
}

// choice returns the option that the value spells in any letter case, or "" if it is none.
func (e entry) choice(fallback string, options ...string) string {
	if !e.isSet() {
		return fallback
	}
	x := e.expand()
	if i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, strings.TrimSpace(x.text)) }); i >= 0 {
		return options[i]
	}
	if x.known {
		e.must("be one of %s, not %s%s", strings.Join(options, ", "), e.shown(), e.hint(options))
	}
	return ""
}

func (e entry) boolean(fallback bool) bool {
	x := e.expand()
	switch strings.ToLower(strings.TrimSpace(x.text)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if x.known {
		e.must("be true or false")
	}
	return fallback
}

func (e entry) integer(fallback, least, most int) int {
	x := e.expand()
	n, err := strconv.Atoi(strings.TrimSpace(x.text))
	if err == nil && least <= n && n <= most {
		return n
	}
	if x.known {
		e.must("be a whole number from %d to %d", least, most)
	}
	return fallback
}

var (
	durationText  = lazy.Regexp(`^\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*$`)
	durationUnits = []struct {
		unit  time.Duration
		names string
	}{
		{time.Nanosecond, "ns nano nanos nanosecond nanoseconds"},
		{time.Microsecond, "us micro micros microsecond microseconds"},
		{time.Millisecond, " ms milli millis millisecond milliseconds"},
		{time.Second, "s second seconds"},
		{time.Minute, "m minute minutes"},
		{time.Hour, "h hour hours"},
		{24 * time.Hour, "d day days"},
	}
)

// duration reads a number with a unit, which is milliseconds if it is left out.
func (e entry) duration(fallback time.Duration) time.Duration {
	const mostDigits = 40
	x := e.expand()
	if parts := durationText().FindStringSubmatch(x.text); parts != nil && len(parts[1]) <= mostDigits {
		for _, u := range durationUnits {
			if slices.Contains(strings.Split(u.names, " "), parts[2]) {
				amount, _ := new(big.Rat).SetString(parts[1])
				amount.Mul(amount, big.NewRat(int64(u.unit), 1))
				if n := new(big.Int).Quo(amount.Num(), amount.Denom()); n.IsInt64() {
					return time.Duration(n.Int64())
				}
			}
		}
	}
	if x.known {
		e.must(`be a duration of up to 290 years, such as "30 s": a number, then ns, us, ms, s, m, h or d`)
	}
	return fallback
}

// interval is a duration that cannot be zero.
func (e entry) interval(fallback time.Duration) time.Duration {
	if e.duration(1) == 0 {
		e.must("be more than 0")
	}
	return e.duration(fallback)
}
