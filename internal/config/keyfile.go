package config

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/bounded"
)

// keyFile holds the password of ENC(…) values in SharpETL's format: a count and
// that many big-endian numbers, each a character of the password's base64 plus
// offset, last character first.
type keyFile struct {
	path   string
	offset uint32
}

func (c *Config) keyFile() (keyFile, error) {
	for _, key := range []string{"encrypt.keypath", "encrypt.offset"} {
		if s := c.settings[key]; encrypted().MatchString(s.text.Reveal()) {
			return keyFile{}, s.wrap(errors.New("this value cannot be encrypted"))
		}
	}
	path, _, pathErr := c.Get("encrypt.keyPath")
	text, _, offsetErr := c.Get("encrypt.offset")
	offset, err := strconv.ParseInt(cmp.Or(text.Reveal(), "10"), 10, 32)
	if err != nil {
		err = errors.New("encrypt.offset has to be a whole number")
	}
	return keyFile{c.Path(cmp.Or(path.Reveal(), "etl.key")), uint32(offset)}, errors.Join(pathErr, offsetErr, err)
}

func (f keyFile) read() (password string, err error) {
	data, err := bounded.ReadFile(f.path, maxFileSize>>20)
	if err != nil {
		return "", fmt.Errorf("an ENC(…) value needs the key file that encrypt.keyPath names: %w", err)
	}
	var encoded []byte
	if len(data) >= 4 && uint64(binary.BigEndian.Uint32(data)) <= uint64(len(data)/4-1) {
		for number := range slices.Chunk(data[4:4+4*binary.BigEndian.Uint32(data)], 4) {
			encoded = append(encoded, byte(binary.BigEndian.Uint32(number)-f.offset))
		}
	}
	slices.Reverse(encoded)
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(string(encoded), "=\r\n"))
	if err != nil || len(decoded) == 0 {
		return "", fmt.Errorf("%s is no key file, or encrypt.offset is not the one that it was made with", f.path)
	}
	return string(decoded), nil
}

func (f keyFile) create(password string) error {
	encoded := []byte(base64.StdEncoding.EncodeToString([]byte(password)))
	data := binary.BigEndian.AppendUint32(nil, uint32(len(encoded)))
	for _, character := range slices.Backward(encoded) {
		data = binary.BigEndian.AppendUint32(data, uint32(character)+f.offset)
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
