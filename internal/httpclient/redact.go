package httpclient

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/etl-run/etl/internal/lazy"
)

const (
	hidden         = "…"
	longestExcerpt = 300
	// A segment of the connection's own URL that is this long may be a token, as a webhook's is.
	tokenLength = 20
)

var (
	word       = lazy.Regexp(`[\pL\pN]+`)
	login      = lazy.Regexp(`(^|://)[^/?]*@`)
	queryValue = lazy.Regexp(`(^|&)([^&=]*=)?[^&]+`)
	// A value in a JSON or form body whose name says that it is secret.
	bodySecret = lazy.Regexp(`(?i)(?:pas+w|pwd|secret|token|key|auth|credential|user|login)[\w-]*(?:"\s*:\s*"((?:[^"\\]|\\.)*)|=([^&]*))`)
)

// Redact returns a URL, or the path and query of one, without its login and its query's values.
func Redact(address string) string {
	address, query, hasQuery := strings.Cut(address, "?")
	if address = login().ReplaceAllString(address, "$1"); !hasQuery {
		return address
	}
	return address + "?" + queryValue().ReplaceAllString(query, "$1$2"+hidden)
}

func (k *call) String() string {
	shown := k.Method + " " + Redact(k.visited[0].String())
	if last := k.visited[len(k.visited)-1]; len(k.visited) > 1 {
		shown += ", redirected to " + last.Scheme + "://" + last.Host + k.scrub(last.EscapedPath())
	}
	for _, token := range k.client.pathTokens() {
		shown = strings.ReplaceAll(shown, token, hidden)
	}
	return shown
}

func (c *Client) pathTokens() []string {
	if c.base == nil {
		return nil
	}
	return slices.DeleteFunc(strings.Split(c.base.EscapedPath(), "/"), func(segment string) bool { return len(segment) < tokenLength })
}

// excerpt returns the start of a server's text as one line.
func (k *call) excerpt(body []byte) string {
	text := k.scrub(strings.ToValidUTF8(string(body[:min(len(body), 16<<10)]), "?"))
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(line) > longestExcerpt {
		return string(line[:longestExcerpt]) + hidden
	}
	return string(line)
}

// scrub hides what text echoes of the request's secrets. It compares words, as
// those outlast the escapes of URLs, JSON and HTML.
func (k *call) scrub(text string) string {
	var secrets []string
	for _, value := range k.secretValues() {
		if len(value) >= 8 { // Its punctuation is as secret as its words.
			text = strings.ReplaceAll(text, value, hidden)
		}
		secrets = append(secrets, word().FindAllString(strings.ToLower(value+" "+unescape(value)+" "+url.QueryEscape(value)), -1)...)
	}
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	return word().ReplaceAllStringFunc(text, func(found string) string {
		lower := strings.ToLower(found)
		if slices.ContainsFunc(secrets, func(secret string) bool {
			return lower == secret || len(secret) >= 4 && strings.Contains(lower, secret) || len(lower) >= 8 && strings.Contains(secret, lower)
		}) {
			return hidden
		}
		return found
	})
}

func (k *call) secretValues() []string {
	values := slices.Concat(k.secrets, k.client.pathTokens())
	for _, address := range append([]*url.URL{k.home}, k.visited...) {
		for pair := range strings.SplitSeq(address.RawQuery, "&") {
			values = append(values, pair[strings.Index(pair, "=")+1:])
		}
	}
	for name, list := range k.header {
		if name != "Content-Type" && name != "Accept" {
			values = append(values, strings.TrimPrefix(strings.TrimPrefix(strings.Join(list, " "), "Bearer "), "Basic "))
		}
	}
	for _, match := range bodySecret().FindAllSubmatch(k.Body, 100) {
		values = append(values, string(match[1]), string(match[2]))
	}
	return values
}
