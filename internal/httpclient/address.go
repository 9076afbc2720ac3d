package httpclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
)

var (
	hasScheme = lazy.Regexp(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	// What cannot stand in a URL as it is. An escape matches too, to be left alone.
	unsafeInURL = lazy.Regexp(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~:/?#@!$&'()*+,;=-]`)
	beforePath  = lazy.Regexp(`^(?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*`)
)

// parse reads a URL as people write it, with spaces and accents, and keeps the escapes that it has.
func parse(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	start := len(beforePath().FindString(text))
	address, err := url.Parse(text[:start] + unsafeInURL().ReplaceAllStringFunc(text[start:], func(found string) string {
		if len(found) == 3 && found[0] == '%' {
			return found
		}
		return url.PathEscape(found)
	}))
	if err != nil { // The library's message quotes the URL.
		return nil, errors.New("the URL is malformed; check its host and port, and percent-encode a password in it")
	}
	address.Fragment, address.RawFragment = "", ""
	return address, nil
}

func parseAbsolute(text string) (*url.URL, error) {
	address, err := parse(text)
	if err == nil {
		err = checkAbsolute(address)
	}
	return address, err
}

func checkAbsolute(address *url.URL) error {
	if address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return errors.New("the URL has to start with https:// or http:// and a host")
	}
	return nil
}

// Resolve returns the address that a request for text goes to. Text is a whole
// URL, or a path and query that are added to the connection's URL.
func (c *Client) Resolve(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if c.base == nil {
		if !hasScheme().MatchString(text) {
			return nil, errors.New("the URL has to start with https:// or http://, unless the connection has a url for it to be added to")
		}
		return parseAbsolute(text)
	}
	if !hasScheme().MatchString(text) {
		root := url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: c.base.Path, RawPath: c.base.RawPath}
		if text == "" || text[0] == '?' {
			text = root.String() + text
		} else {
			text = strings.TrimRight(root.String(), "/") + "/" + strings.TrimLeft(text, "/")
		}
	}
	address, err := parseAbsolute(text)
	if err != nil {
		return nil, err
	}
	if !sameOrigin(c.base, address) && c.conn.Stub == nil {
		return nil, fmt.Errorf("the connection %s is for %s://%s, and the URL for %s://%s; give that a connection of its own",
			c.conn.Name, c.base.Scheme, c.base.Host, address.Scheme, address.Host)
	}
	c.addBaseQuery(address)
	return address, nil
}

// addBaseQuery adds the parameters of the connection's URL, such as a key, that address lacks.
func (c *Client) addBaseQuery(address *url.URL) {
	if c.base == nil {
		return
	}
	own := address.Query()
	for pair := range strings.SplitSeq(c.base.RawQuery, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if pair != "" && !own.Has(unescape(name)) {
			address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+pair, "&")
		}
	}
}

// Follow returns the address of a link, which may be relative, in the answer from page.
func Follow(page *url.URL, link string) (*url.URL, error) {
	reference, err := parse(link)
	if err != nil {
		return nil, err
	}
	address := page.ResolveReference(reference)
	address.User = nil
	return address, checkAbsolute(address)
}

// sameOrigin reports whether what is meant for home may be sent to other. Moving up to TLS on the usual ports is no change.
func sameOrigin(home, other *url.URL) bool {
	if !strings.EqualFold(home.Hostname(), other.Hostname()) {
		return false
	}
	from, to := endpoint(home), endpoint(other)
	return from == to || from == "http:80" && to == "https:443"
}

func endpoint(address *url.URL) string {
	if address.Scheme == "https" {
		return "https:" + cmp.Or(address.Port(), "443")
	}
	return "http:" + cmp.Or(address.Port(), "80")
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
