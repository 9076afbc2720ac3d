package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/secret"
)

// Server says how to reach a server of files. Every part is optional.
type Server struct {
	// Prefix starts its keys, as in "bank.sftp.".
	Prefix string
	// URL has neither login nor query. It is empty if none is set.
	URL      url.URL
	User     string
	Password secret.Value
	fields   map[string]secret.Value
}

// Secret returns a field, which is a key after Prefix or else a parameter of the URL.
func (s Server) Secret(field string) secret.Value { return s.fields[field] }

// Text is Secret for a field that is none.
func (s Server) Text(field string) string { return strings.TrimSpace(s.fields[field].Reveal()) }

// Server returns the connection that the keys NAME.SYSTEM.* and ETL_CONN_NAME
// describe, which may have fields besides url, user and password. Without a
// name the keys are SYSTEM.*, and there need not be any.
func (c *Config) Server(name, system string, fields ...string) (s Server, err error) {
	s = Server{Prefix: strings.TrimPrefix(name+"."+system+".", "."), fields: map[string]secret.Value{}}
	prefix := strings.ToLower(s.Prefix)
	if err := c.CheckKeys(prefix, slices.Concat(fields, []string{"url", "user", "username", "password"})...); err != nil {
		return s, err
	}
	switch address, hasURL := c.address(name, prefix); {
	case hasURL:
		connection, err := c.connectionAt(address, name, system)
		if err != nil {
			return s, err
		}
		if err := s.setURL(connection, fields); err != nil {
			return s, address.wrap(err)
		}
	case name != "" && len(c.Names(prefix)) == 0:
		return s, c.missing(name, system)
	default:
		if s.User, s.Password, err = c.login(fromFile, prefix); err != nil {
			return s, err
		}
	}
	for _, field := range fields {
		if value, ok, err := c.Get(prefix + field); err != nil {
			return s, err
		} else if ok {
			s.fields[field] = value
		}
	}
	return s, nil
}

func (s *Server) setURL(connection Connection, fields []string) error {
	address, err := url.Parse(connection.URL.Reveal())
	// An unescaped / ? or # in a password would turn its start into the host.
	if err != nil || address.Host == "" || address.Fragment != "" || strings.Contains(address.Path, "@") {
		return errors.New("the URL is not like scheme://user:password@host:port; percent-encode the password, or give it its own key")
	}
	for name, values := range address.Query() {
		if !slices.Contains(fields, name) {
			return fmt.Errorf("the URL has an unknown parameter; it may have %s", strings.Join(fields, ", "))
		}
		s.fields[name] = secret.New(values[0])
	}
	if s.User = connection.User; s.User == "" {
		s.User = address.User.Username()
	}
	if s.Password = connection.Password; !s.Password.IsSet() {
		password, _ := address.User.Password()
		s.Password = secret.New(password)
	}
	s.URL = url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
	return nil
}
