package config

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
)

// HTTP says how to reach one web service. Every part is optional.
type HTTP struct {
	// Connection has the base URL and the basic login.
	Connection
	// Token is sent as a bearer token.
	Token   secret.Value
	Headers map[string]secret.Value
	OAuth2  OAuth2
	Proxy   Proxy
	// The files hold PEM. Their paths are absolute.
	CAFile, CertFile, KeyFile string
	// Stub, if set, answers in place of the network.
	Stub http.RoundTripper
}

// OAuth2 is a login by the client credentials grant.
type OAuth2 struct {
	TokenURL, ClientSecret secret.Value
	ClientID, Scope        string
	// Params are further fields of the request for a token, such as audience.
	Params map[string]secret.Value
}

// Proxy is a forward proxy.
type Proxy struct {
	Host, Port, User string
	Password         secret.Value
}

// HTTP returns the connection that the keys NAME.http.* and ETL_CONN_NAME describe.
func (c *Config) HTTP(name string) (HTTP, error) {
	if c.web != nil {
		return c.offlineHTTP(name), nil
	}
	h := HTTP{Connection: Connection{Name: name}, Headers: map[string]secret.Value{}, OAuth2: OAuth2{Params: map[string]secret.Value{}}}
	prefix := strings.ToLower(name) + ".http."
	address, hasURL := c.address(name, prefix)
	found := hasURL
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		field, ok := strings.CutPrefix(key, prefix)
		if found = found || ok; ok && !slices.Contains([]string{"url", "user", "username", "password"}, field) {
			if err := c.setHTTP(&h, c.settings[key], field); err != nil {
				return HTTP{}, err
			}
		}
	}
	if !found {
		return HTTP{}, c.missing(name, "http")
	}
	var err error
	if hasURL {
		h.Connection, err = c.connectionAt(address, name, "http")
	} else {
		h.User, h.Password, err = c.login(fromFile, prefix)
	}
	return h, err
}

func (c *Config) setHTTP(h *HTTP, s setting, field string) error {
	value, err := c.resolve(s)
	if err != nil {
		return err
	}
	if !value.IsSet() && s.text.IsSet() {
		return s.wrap(errors.New("what it refers to is empty"))
	}
	for group, entries := range map[string]map[string]secret.Value{"header.": h.Headers, "oauth2.param.": h.OAuth2.Params} {
		if name, ok := strings.CutPrefix(field, group); ok && name != "" {
			entries[s.key[len(s.key)-len(name):]] = value
			return nil
		}
	}
	text, path := strings.TrimSpace(value.Reveal()), ""
	if text != "" {
		path = c.Path(filepath.FromSlash(text))
	}
	setters := map[string]func(){
		"token":               func() { h.Token = secret.New(text) },
		"oauth2.tokenUrl":     func() { h.OAuth2.TokenURL = secret.New(text) },
		"oauth2.clientId":     func() { h.OAuth2.ClientID = text },
		"oauth2.clientSecret": func() { h.OAuth2.ClientSecret = value },
		"oauth2.scope":        func() { h.OAuth2.Scope = text },
		"proxy.host":          func() { h.Proxy.Host = text },
		"proxy.port":          func() { h.Proxy.Port = text },
		"proxy.user":          func() { h.Proxy.User = text },
		"proxy.password":      func() { h.Proxy.Password = value },
		"caFile":              func() { h.CAFile = path },
		"certFile":            func() { h.CertFile = path },
		"keyFile":             func() { h.KeyFile = path },
	}
	for name, set := range setters {
		if strings.EqualFold(name, field) {
			set()
			return nil
		}
	}
	known := append(slices.Sorted(maps.Keys(setters)), "url", "user", "password", "header.NAME", "oauth2.param.NAME")
	if hint := suggest.Hint(field, known); hint != "" {
		return s.wrap(fmt.Errorf("there is no such setting%s", hint))
	}
	return s.wrap(fmt.Errorf("there is no such setting; an HTTP connection has %s", strings.Join(known, ", ")))
}
