package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
)

var (
	reference = lazy.Regexp(`\$\{(env|file|vault):([^{}]+)\}`)
	// SharpETL's spelling of ${env:NAME}, which has to be the whole value.
	bareVariable = lazy.Regexp(`^\$[A-Za-z_]\w*$`)
	encrypted    = lazy.Regexp(`^ENC\(.*\)$`)
	// userInfo captures the "user:password" of a URL.
	userInfo = lazy.Regexp(`^[\w:+.-]+://([^/?]*)@`)
	// A URL up to a point inside the value of one of its parameters.
	inParameter = lazy.Regexp(`\?(.*&)?[^&=]+=[^&]*$`)
)

// resolve returns the value of s with its references filled in. What they
// bring in is taken literally.
func (c *Config) resolve(s setting) (secret.Value, error) {
	if s.fault != nil {
		return secret.Value{}, s.wrap(s.fault)
	}
	text, err := c.expand(s.text.Reveal(), strings.HasSuffix(strings.ToLower(s.key), ".url"))
	if err != nil {
		return secret.Value{}, s.wrap(err)
	}
	return secret.New(text), nil
}

// ExpandURL fills in the references of a URL that was written outside the settings.
func (c *Config) ExpandURL(url secret.Value) (secret.Value, error) {
	text, err := c.expand(url.Reveal(), true)
	return secret.New(text), err
}

func (c *Config) expand(text string, isURL bool) (string, error) {
	// The text with its references blanked, so that their own : and / don't count.
	shape := reference().ReplaceAllStringFunc(text, func(ref string) string { return strings.Repeat("_", len(ref)) })
	switch {
	case encrypted().MatchString(text) && c.sealed:
		return "", ErrSealed
	case encrypted().MatchString(text):
		return c.decrypt(text[len("ENC(") : len(text)-1])
	case strings.Contains(shape, "${"):
		return "", errors.New("the value has a ${ that starts neither ${env:NAME}, ${file:PATH} nor ${vault:PATH#KEY}; put a value that has to contain ${ in a variable or file, and refer to that")
	case bareVariable().MatchString(text):
		value, ok := c.environ[text[1:]]
		if !ok {
			// The name is left out: it may be a password that starts with $.
			return "", c.absent(errors.New("a value that starts with $ names an environment variable, and this one is not set; set it, or put the value in a variable or file and refer to that"))
		}
		return value.Reveal(), nil
	}
	isURL = isURL || strings.Contains(shape, "://")
	var expanded strings.Builder
	done := 0
	for _, at := range reference().FindAllStringSubmatchIndex(text, -1) {
		value, err := c.fetch(text[at[2]:at[3]], strings.TrimSpace(text[at[4]:at[5]]))
		if err != nil {
			return "", err
		}
		if isURL {
			value = escapeInURL(value, shape, at[0])
		}
		expanded.WriteString(text[done:at[0]] + value)
		done = at[1]
	}
	return expanded.String() + text[done:], nil
}

// escapeInURL encodes a value that stands at offset as a URL's user, password
// or parameter. Anywhere else it may be a host, a path or the whole URL.
func escapeInURL(value, shape string, offset int) string {
	escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	if at := userInfo().FindStringSubmatchIndex(shape); at != nil && at[2] <= offset && offset < at[3] {
		if strings.Contains(shape[at[2]:at[3]], ":") {
			return escaped
		}
		return strings.Replace(escaped, "%3A", ":", 1) // It may be "user:password".
	}
	if inParameter().MatchString(shape[:offset]) {
		return escaped
	}
	return value
}

func (c *Config) fetch(kind, name string) (string, error) {
	switch kind {
	case "env":
		value, ok := c.environ[name]
		if !ok {
			if before, _, hasDefault := strings.Cut(name, ":"); hasDefault {
				return "", fmt.Errorf("${env:%s} cannot have a default value", before)
			}
			return "", c.absent(fmt.Errorf("the environment variable %s is not set", name))
		}
		return value.Reveal(), nil
	case "file":
		text, err := readText(c.Path(name))
		if line, ok := strings.CutSuffix(text, "\n"); ok {
			text = strings.TrimSuffix(line, "\r")
		}
		return text, c.absent(err)
	default:
		return c.fromVault(name)
	}
}
