// Package tlsstore reads Java's key stores and trust stores: JKS, PKCS#12 and PEM, told apart by their content.
package tlsstore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// ErrKeyPassword says that a JKS store opened, but its key has another password.
var ErrKeyPassword = errors.New("the password does not open the private key")

// Store is a key store or a trust store.
type Store struct {
	Content  []byte
	Password string
}

func (s *Store) isPEM() bool { return !s.isJKS() && bytes.Contains(s.Content, []byte("-----BEGIN ")) }

func (s *Store) isJKS() bool { return bytes.HasPrefix(s.Content, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func (s *Store) loadJKS() (keystore.KeyStore, error) {
	entries := keystore.New(keystore.WithOrderedAliases())
	return entries, unreadable(entries.Load(bytes.NewReader(s.Content), []byte(s.Password)))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; check its password, and its type, which is JKS, PKCS12 or PEM", err)
}

// Authorities returns the certificates that the store trusts.
func (s *Store) Authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	switch {
	case s.isPEM():
		pool.AppendCertsFromPEM(s.Content)
	case s.isJKS():
		entries, err := s.loadJKS()
		if err != nil {
			return nil, err
		}
		for _, alias := range entries.Aliases() {
			if entry, err := entries.GetTrustedCertificateEntry(alias); err == nil {
				certificate, err := x509.ParseCertificate(entry.Certificate.Content)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", alias, err)
				}
				pool.AddCert(certificate)
			}
		}
	default:
		certificates, err := pkcs12.DecodeTrustStore(s.Content, s.Password)
		if err != nil {
			return nil, unreadable(err)
		}
		for _, certificate := range certificates {
			pool.AddCert(certificate)
		}
	}
	if pool.Equal(x509.NewCertPool()) {
		return nil, errors.New("it holds no trusted certificate")
	}
	return pool, nil
}

// Identity returns the store's private key with its certificates. Only JKS uses keyPassword.
func (s *Store) Identity(keyPassword string) (own tls.Certificate, err error) {
	switch {
	case s.isPEM():
		return tls.X509KeyPair(s.Content, s.Content)
	case s.isJKS():
		return s.jksIdentity(keyPassword)
	}
	key, leaf, issuers, err := pkcs12.DecodeChain(s.Content, s.Password)
	if err != nil {
		return own, unreadable(err)
	}
	own = tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
	for _, issuer := range issuers {
		own.Certificate = append(own.Certificate, issuer.Raw)
	}
	return own, nil
}

func (s *Store) jksIdentity(keyPassword string) (own tls.Certificate, err error) {
	entries, err := s.loadJKS()
	if err != nil {
		return own, err
	}
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return own, ErrKeyPassword
		}
		for _, certificate := range entry.CertificateChain {
			own.Certificate = append(own.Certificate, certificate.Content)
		}
		own.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		return own, err
	}
	return own, errors.New("it holds no private key")
}

// SkipHostName makes settings accept any name. It still verifies the chain, as Java does.
func SkipHostName(settings *tls.Config) {
	settings.InsecureSkipVerify = true
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
