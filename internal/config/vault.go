package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/vault"
)

const (
	vaultAddress     = "etl.vault.address"
	vaultToken       = "etl.vault.token"
	vaultRoleID      = "etl.vault.roleId"
	vaultSecretID    = "etl.vault.secretId"
	vaultAppRolePath = "etl.vault.appRolePath"
	vaultNamespace   = "etl.vault.namespace"
	vaultCACert      = "etl.vault.caCert"
	vaultTimeout     = "etl.vault.timeout"
)

// fromVault returns the secret that PATH#KEY names.
func (c *Config) fromVault(name string) (string, error) {
	path, key, _ := strings.Cut(name, "#")
	if path = strings.Trim(path, "/ "); path == "" || key == "" {
		return "", errors.New("a reference to Vault is ${vault:PATH#KEY}, such as ${vault:secret/shop#password}")
	}
	client, err := c.vault()
	var value secret.Value
	if err == nil {
		value, err = client.Read(path, strings.TrimSpace(key))
	}
	if err != nil {
		return "", fmt.Errorf("${vault:%s}: %w", name, err)
	}
	return value.Reveal(), nil
}

func (c *Config) openVault() (*vault.Client, error) {
	var failed error
	written := func(key string) setting { return c.settings[strings.ToLower(key)] }
	get := func(key string) string {
		if strings.Contains(written(key).text.Reveal(), "${vault:") {
			failed = written(key).wrap(errors.New("the settings for Vault cannot come from Vault; use ${env:NAME} or ${file:PATH}"))
			return ""
		}
		value, _, err := c.Get(key)
		failed = cmp.Or(failed, err)
		return strings.TrimSpace(value.Reveal())
	}
	options := vault.Options{Namespace: get(vaultNamespace)}
	if token, role := written(vaultToken), written(vaultRoleID); token.text.IsSet() && token.layer >= role.layer {
		options.Token = secret.New(get(vaultToken))
	} else {
		options.RoleID, options.SecretID = secret.New(get(vaultRoleID)), secret.New(get(vaultSecretID))
		options.AppRolePath = cmp.Or(strings.Trim(get(vaultAppRolePath), "/"), "approle")
	}
	address, authorities, timeout := get(vaultAddress), get(vaultCACert), cmp.Or(get(vaultTimeout), "10s")
	switch {
	case failed != nil:
		return nil, failed
	case address == "":
		return nil, errors.New("there is no address for Vault; set VAULT_ADDR or " + vaultAddress)
	case !options.Token.IsSet() && !options.RoleID.IsSet():
		return nil, errors.New("there is no login for Vault; set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID")
	}

	at, err := url.Parse(address)
	if err != nil || at.Scheme != "https" && at.Scheme != "http" || at.Host == "" || at.User != nil || at.RawQuery != "" {
		return nil, written(vaultAddress).wrap(errors.New("the address has to look like https://vault.example.com:8200"))
	}
	options.Address = *at
	if strings.Trim(timeout, "0123456789") == "" {
		timeout += "s" // as Vault's own client reads it
	}
	if options.Timeout, err = time.ParseDuration(timeout); err != nil || options.Timeout <= 0 {
		return nil, written(vaultTimeout).wrap(errors.New("it has to be a length of time, such as 30s"))
	}
	if authorities != "" {
		text, err := readText(c.Path(authorities))
		if options.Authorities = x509.NewCertPool(); !options.Authorities.AppendCertsFromPEM([]byte(text)) {
			return nil, written(vaultCACert).wrap(cmp.Or(err, errors.New("the file holds no PEM certificate")))
		}
	}
	return vault.New(options), nil
}
