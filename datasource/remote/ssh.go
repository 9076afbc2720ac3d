package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/etl-run/etl/internal/config"
)

var sshFields = []string{"hostKey", "knownHosts", "keyFile", "privateKey", "passphrase", "proxyHost", "proxyPort", "proxyUser", "proxyPassword"}

// connectSSH logs in. Its connections end with ctx.
func connectSSH(ctx context.Context, project *config.Config, settings config.Server, address string) (*ssh.Client, error) {
	logins, err := sshLogins(project, settings)
	if err != nil {
		return nil, err
	}
	verify, err := hostVerifier(project, settings)
	if err != nil {
		return nil, err
	}
	algorithms := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	// A server has several keys and shows one at a time, which need not be the one that the user knows.
	var distrust error
	for len(algorithms) > 0 {
		conn, err := dialThroughProxy(ctx, settings, address)
		if err != nil {
			return nil, cmp.Or(distrust, err)
		}
		var shown ssh.PublicKey
		var verdict error
		session, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
			User: settings.User, Auth: logins, HostKeyAlgorithms: algorithms,
			HostKeyCallback: func(host string, from net.Addr, key ssh.PublicKey) error {
				shown, verdict = key, verify(host, from, key)
				return verdict
			},
		})
		switch {
		case err == nil:
			return ssh.NewClient(session, channels, requests), nil
		case shown == nil:
			return nil, cmp.Or(distrust, err)
		case verdict == nil:
			return nil, fmt.Errorf("logging in as %s: %w; check %[3]suser, and %[3]spassword or %[3]skeyFile", settings.User, err, settings.Prefix)
		case errors.As(verdict, new(*knownhosts.RevokedError)):
			return nil, fmt.Errorf("its host key %s is marked as revoked in known_hosts", ssh.FingerprintSHA256(shown))
		}
		distrust = cmp.Or(distrust, explainHostKey(settings, shown, verdict))
		algorithms = slices.DeleteFunc(slices.Clone(algorithms), func(name string) bool {
			return name == shown.Type() || shown.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(name, "rsa-")
		})
	}
	return nil, distrust
}

func explainHostKey(settings config.Server, key ssh.PublicKey, verdict error) error {
	shown := ssh.FingerprintSHA256(key)
	expected := settings.Prefix + "hostKey"
	if known, ok := errors.AsType[*knownhosts.KeyError](verdict); ok && len(known.Want) == 0 {
		return fmt.Errorf("its host key is not known: %s %s. Compare that with the server's owner, and then set %s=%[2]s, or add the key to known_hosts", key.Type(), shown, expected)
	} else if ok {
		expected = fmt.Sprintf("%s:%d", known.Want[0].Filename, known.Want[0].Line)
	}
	return fmt.Errorf("its host key is %s %s, and not the one in %s. Someone may be posing as the server; change that entry only if its owner confirms the new key", key.Type(), shown, expected)
}

// hostVerifier trusts the keys of the field hostKey, or without it those in known_hosts.
func hostVerifier(project *config.Config, settings config.Server) (ssh.HostKeyCallback, error) {
	if settings.Text("hostKey") == "" {
		if file := settings.Text("knownHosts"); file != "" {
			return knownhosts.New(project.Path(file))
		}
		return knownhosts.New(existing(inSSHFolder("known_hosts"), "/etc/ssh/ssh_known_hosts")...)
	}
	var trusted []string
	for entry := range strings.SplitSeq(settings.Text("hostKey"), ",") {
		entry = strings.TrimSpace(entry)
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(entry)); err == nil {
			entry = ssh.FingerprintSHA256(key)
		} else if !strings.HasPrefix(entry, "SHA256:") {
			return nil, fmt.Errorf("%shostKey takes fingerprints that start with SHA256:, or public keys as in a .pub file", settings.Prefix)
		}
		trusted = append(trusted, strings.ReplaceAll(strings.TrimRight(entry, "="), " ", "+")) // A URL's query turns + into a space.
	}
	return func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if !slices.Contains(trusted, ssh.FingerprintSHA256(key)) {
			return errors.New("another host key")
		}
		return nil
	}, nil
}

func inSSHFolder(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(home, "/"), ".ssh", name)
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// sshLogins offers the key and the password that are set, or with neither the user's default key.
func sshLogins(project *config.Config, settings config.Server) (logins []ssh.AuthMethod, err error) {
	key, password := []byte(settings.Secret("privateKey").Reveal()), settings.Password
	var keyFiles []string
	if file := settings.Text("keyFile"); file != "" {
		keyFiles = []string{project.Path(file)}
	} else if len(key) == 0 && !password.IsSet() {
		keyFiles = existing(inSSHFolder("id_ed25519"), inSSHFolder("id_ecdsa"), inSSHFolder("id_rsa"))
	}
	if len(keyFiles) > 0 {
		if key, err = os.ReadFile(keyFiles[0]); err != nil {
			return nil, fmt.Errorf("%skeyFile: %w", settings.Prefix, err)
		}
	}
	if len(key) > 0 {
		signer, err := ssh.ParsePrivateKey(key)
		if errors.As(err, new(*ssh.PassphraseMissingError)) {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(settings.Secret("passphrase").Reveal()))
		}
		if err != nil {
			return nil, fmt.Errorf("the private key: %w; it has to be in OpenSSH's or PEM format, and an encrypted one needs %spassphrase", err, settings.Prefix)
		}
		logins = append(logins, ssh.PublicKeys(signer))
	}
	if password.IsSet() {
		logins = append(logins, ssh.Password(password.Reveal()), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password.Reveal()}, len(questions)), nil
		}))
	}
	if settings.User == "" || logins == nil {
		return nil, fmt.Errorf("there is no login; set %[1]suser, and %[1]spassword or %[1]skeyFile", settings.Prefix)
	}
	return logins, nil
}
