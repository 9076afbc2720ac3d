package config

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des" //nolint:gosec // Only to read SharpETL's values.
	"crypto/md5" //nolint:gosec // The same.
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/secret"
)

// Our values are ENC(v1:…), around the base64 of a salt, a nonce and the text
// sealed with AES-256-GCM. SharpETL's have no version, and are Jasypt's.
const (
	sealedPrefix = "v1:"
	saltSize     = 16
	keyRounds    = 50_000

	jasyptAlgorithm = "PBEWithMD5AndDES"
	jasyptRounds    = 1000
)

var errUndecryptable = errors.New("the ENC(…) value was made with another key file, or has been changed; see encrypt.keyPath, or make it anew with etl encrypt")

// Encrypt returns text as an ENC(…) value. If there is no key file it makes one, and returns its path.
func (c *Config) Encrypt(text secret.Value) (value, newKeyFile string, err error) {
	file, err := c.keyFile()
	if err != nil {
		return "", "", err
	}
	password, err := file.read()
	if errors.Is(err, fs.ErrNotExist) {
		password, newKeyFile = rand.Text(), file.path
		err = file.create(password)
	}
	if err != nil {
		return "", "", err
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // It never fails.
	box, err := newBox(password, salt)
	if err != nil {
		return "", "", err
	}
	return "ENC(" + sealedPrefix + base64.StdEncoding.EncodeToString(box.Seal(salt, nil, []byte(text.Reveal()), nil)) + ")", newKeyFile, nil
}

func newBox(password string, salt []byte) (cipher.AEAD, error) {
	key, err := pbkdf2.Key(sha256.New, password, salt, keyRounds, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// decrypt takes what stands inside ENC(…).
func (c *Config) decrypt(value string) (string, error) {
	if text, ok := c.decrypted.Load(value); ok {
		return text.(secret.Value).Reveal(), nil
	}
	file, err := c.keyFile()
	if err != nil {
		return "", err
	}
	password, err := file.read()
	if err != nil {
		return "", err
	}
	encoded, ours := strings.CutPrefix(value, sealedPrefix)
	sealed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(sealed) < saltSize {
		return "", errUndecryptable
	}
	open := c.openJasypt
	if ours {
		open = openSealed
	}
	text, err := open(password, sealed)
	if err == nil {
		c.decrypted.Store(value, secret.New(string(text)))
	}
	return string(text), err
}

func openSealed(password string, sealed []byte) ([]byte, error) {
	box, err := newBox(password, sealed[:saltSize])
	if err != nil {
		return nil, err
	}
	text, err := box.Open(nil, nil, sealed[saltSize:], nil)
	if err != nil {
		return nil, errUndecryptable
	}
	return text, nil
}

// openJasypt follows PKCS #5 v1.5. Only its padding and its being text show that the key is right.
func (c *Config) openJasypt(password string, sealed []byte) ([]byte, error) {
	algorithm := c.settings["encrypt.algorithm"].text.Reveal()
	if !strings.EqualFold(cmp.Or(algorithm, jasyptAlgorithm), jasyptAlgorithm) {
		return nil, errors.New("of SharpETL's values only those in " + jasyptAlgorithm + " can be read; make this one anew with etl encrypt")
	}
	derived, text := append([]byte(password), sealed[:des.BlockSize]...), sealed[des.BlockSize:]
	for range jasyptRounds {
		sum := md5.Sum(derived) //nolint:gosec // See the import.
		derived = sum[:]
	}
	block, err := des.NewCipher(derived[:des.BlockSize]) //nolint:gosec // See the import.
	if err != nil || len(text)%des.BlockSize != 0 {
		return nil, errUndecryptable
	}
	cipher.NewCBCDecrypter(block, derived[des.BlockSize:]).CryptBlocks(text, text)
	padding := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || padding > des.BlockSize || !utf8.Valid(text) {
		return nil, errUndecryptable
	}
	return text, nil
}
