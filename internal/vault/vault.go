// Package vault reads secrets from the key-value stores of HashiCorp Vault, over its HTTP API.
package vault

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
)

// maxAnswer is Vault's own limit on a request, and so on a secret.
const maxAnswer = 32 << 20

const firstPause, longestPause = 200 * time.Millisecond, 2 * time.Second

// busyStatuses are a replica that lags, a rate limit, and a cluster that is overloaded or elects a leader.
var busyStatuses = []int{
	http.StatusPreconditionFailed, http.StatusTooManyRequests,
	http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// Options say how to reach Vault.
type Options struct {
	Address   url.URL
	Namespace string
	// Without a Token, the client logs in at AppRolePath.
	Token, RoleID, SecretID secret.Value
	AppRolePath             string
	// Authorities, if set, replace the system's.
	Authorities *x509.CertPool
	// Timeout limits each request.
	Timeout time.Duration
}

// Client reads each path once. It is safe for concurrent use, and its errors hold no secret.
type Client struct {
	options Options
	http    *http.Client

	mu    sync.Mutex
	token secret.Value
	// expires is when a token from a login has to be replaced, or zero.
	expires time.Time
	read    map[string]entries
}

type entries map[string]json.RawMessage

// New returns a client. It sends nothing yet.
func New(options Options) *Client {
	return &Client{options: options, token: options.Token, read: map[string]entries{}, http: &http.Client{
		Timeout: options.Timeout,
		Transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			TLSClientConfig: &tls.Config{RootCAs: options.Authorities, MinVersion: tls.VersionTLS12},
			IdleConnTimeout: 10 * time.Second,
		},
		// net/http would pass the token's header, and a login's body, to any host.
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != options.Address.Scheme || next.URL.Host != options.Address.Host || len(earlier) > 5 {
				return fmt.Errorf("it redirects to %s://%s, where the login is not sent; if that is the active node, use its address", next.URL.Scheme, next.URL.Host)
			}
			return nil
		},
	}}
}

// Read returns one key of the secret at path. A value that is not a string comes as JSON.
func (c *Client) Read(path, key string) (secret.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.read[path] == nil {
		found, err := c.fetch(path)
		if err != nil {
			return secret.Value{}, err
		}
		c.read[path] = found
	}
	raw, ok := c.read[path][key]
	if !ok {
		return secret.Value{}, fmt.Errorf("the secret has no key %q%s", key, suggest.Hint(key, slices.Sorted(maps.Keys(c.read[path]))))
	} else if string(raw) == "null" {
		return secret.Value{}, fmt.Errorf("the key %q is null", key)
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return secret.New(text), nil
}

var (
	errDenied   = errors.New("access is denied")
	errNotFound = errors.New("there is no secret")
)

func (c *Client) fetch(path string) (entries, error) {
	if err := c.login(); err != nil {
		return nil, err
	}
	// Vault answers this to any token that may use something in the store.
	var mount struct {
		Data struct {
			Path    string
			Options struct{ Version string }
		}
	}
	if err := c.call("sys/internal/ui/mounts/"+path, nil, &mount); errors.Is(err, errDenied) {
		return nil, fmt.Errorf("%w to %s in Vault; check that the token is valid, that the path starts with a store's name, and that a policy lets the token read it", errDenied, path)
	} else if err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	var (
		plain     struct{ Data entries }
		versioned struct{ Data struct{ Data entries } }
		err       error
	)
	if namespace, name, ok := strings.Cut("/"+path, "/"+mount.Data.Path); ok && mount.Data.Options.Version == "2" {
		path = (namespace + "/" + mount.Data.Path + "data/" + strings.TrimPrefix(name, "data/"))[1:]
		err = c.call(path, nil, &versioned)
		plain.Data = versioned.Data.Data
	} else {
		err = c.call(path, nil, &plain)
	}
	switch {
	case errors.Is(err, errDenied):
		return nil, fmt.Errorf("%w; the token needs a policy that lets it read %s", err, path)
	case errors.Is(err, errNotFound), err == nil && plain.Data == nil:
		return nil, fmt.Errorf("%w at %s; check the path, and that the secret is not deleted", errNotFound, path)
	}
	return plain.Data, err
}

func (c *Client) login() error {
	if c.token.IsSet() && (c.expires.IsZero() || time.Now().Before(c.expires)) {
		return nil
	}
	request, _ := json.Marshal(map[string]string{"role_id": c.options.RoleID.Reveal(), "secret_id": c.options.SecretID.Reveal()})
	var answer struct {
		Auth struct {
			Token   secret.Value `json:"client_token"`
			Seconds int64        `json:"lease_duration"`
		}
	}
	c.token, c.expires = secret.Value{}, time.Time{}
	path := "auth/" + c.options.AppRolePath + "/login"
	if err := c.call(path, request, &answer); errors.Is(err, errDenied) {
		return fmt.Errorf("the AppRole login at %s is refused; check the role ID and the secret ID", path)
	} else if err != nil {
		return fmt.Errorf("logging in at %s: %w", path, err)
	}
	if c.token = answer.Auth.Token; answer.Auth.Seconds > 0 {
		c.expires = time.Now().Add(time.Duration(answer.Auth.Seconds) * time.Second * 3 / 4)
	}
	return nil
}

// busyError is an answer that Vault asks its clients to retry.
type busyError struct{ error }

// call gets path, or posts a login to it. What Vault answers is never quoted.
func (c *Client) call(path string, login []byte, answer any) error {
	for pause := firstPause; ; pause *= 3 {
		err := c.try(path, login, answer)
		if !errors.As(err, &busyError{}) || pause > min(longestPause, c.options.Timeout) {
			return err
		}
		time.Sleep(pause + rand.N(pause/2)) //nolint:gosec // It keeps jobs that start together apart.
	}
}

func (c *Client) try(path string, login []byte, answer any) error {
	method, at := http.MethodGet, c.options.Address
	if login != nil {
		method = http.MethodPost
	}
	at.Path, at.RawPath = strings.TrimRight(at.Path, "/")+"/v1/"+path, ""
	request, err := http.NewRequestWithContext(context.Background(), method, at.String(), bytes.NewReader(login))
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Request", "true") // Vault Agent may insist on it.
	for name, value := range map[string]string{"X-Vault-Token": c.token.Reveal(), "X-Vault-Namespace": c.options.Namespace} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch status := response.StatusCode; {
	case err != nil:
		return c.unreachable(err)
	case status == http.StatusForbidden, status == http.StatusBadRequest && login != nil:
		return errDenied
	case status == http.StatusNotFound:
		return errNotFound
	case status == http.StatusServiceUnavailable && bytes.Contains(body, []byte("sealed")):
		return fmt.Errorf("the Vault at %s is sealed; unseal it", at.Host)
	case status != http.StatusOK:
		err := fmt.Errorf("the Vault at %s answers %d %s", at.Host, status, http.StatusText(status))
		if slices.Contains(busyStatuses, status) {
			return busyError{err}
		}
		return err
	case json.Unmarshal(body, answer) != nil:
		return fmt.Errorf("%s does not answer as Vault does; check the address", at.Host)
	}
	return nil
}

func (c *Client) unreachable(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s", c.options.Timeout)
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		err = fmt.Errorf("%w; set VAULT_CACERT to the certificate that signed it", err)
	}
	return fmt.Errorf("the Vault at %s: %w", c.options.Address.Host, err)
}
