package host

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/lazy"
)

// lastWords is the start of what a process has said as it died.
type lastWords struct{ text []byte }

func (w *lastWords) Write(text []byte) (int, error) {
	w.text = append(w.text, text[:min(len(text), 8<<10-len(w.text))]...)
	return len(text), nil
}

// place is where the script was when it ended.
func (p *process) place() string {
	if line := cmp.Or(*p.page.Panic, *p.page.Line); line != 0 {
		return fmt.Sprintf("%s:%d", p.Name, line)
	}
	return p.Name
}

var (
	// crash is how the Go runtime, and package guest, say why a process ends.
	crash = lazy.Regexp(`(?ms)^(?:fatal error: (.*?)|(panic: .*?))(?: \[recovered.*|\n+goroutine \d+.*|\n+runtime stack:.*|\nfatal error: .*|\z)`)
	// The interpreter reaches values by reflection, whose words would mean nothing to the script's author.
	nilByReflection = lazy.Regexp(`reflect: call of reflect\.Value\.\w+ on zero Value|reflect\.Value\.Call: call of nil function|reflect: Method on nil interface value`)
	address         = lazy.Regexp(`\w+://[^\s"]+|/[^\s"?]*\?[^\s"]+`)
)

func (p *process) explain(words *lastWords, exit error) error {
	match := crash().FindStringSubmatch(string(words.text))
	if match == nil {
		return fmt.Errorf("%s: the script's process ended before the script did: %w", p.place(), cmp.Or(exit, errors.New("no error")))
	}
	message := strings.TrimSpace(strings.ToValidUTF8(match[1]+match[2], "?"))
	message = nilByReflection().ReplaceAllString(message, "nil pointer dereference")
	message = redact(strings.Replace(message, "panic: reflect: ", "panic: ", 1))
	if strings.HasPrefix(message, p.Name+":") {
		return errors.New(message)
	}
	return fmt.Errorf("%s: %s", p.place(), message)
}

// redact takes logins and query values out of the URLs in text, which net/http puts into its errors.
func redact(text string) string {
	return address().ReplaceAllStringFunc(text, func(url string) string {
		url, punctuated := strings.CutSuffix(url, ":")
		if url = httpclient.Redact(url); punctuated {
			url += ":"
		}
		return url
	})
}
