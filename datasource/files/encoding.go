package files

import "io"

// Encoding is the value of the key `encoding`. The zero Encoding is UTF-8.
type Encoding struct{ name string }

// EncodingKey is the key of a text format's source or target, to embed.
type EncodingKey struct {
	Encoding Encoding `key:"encoding" default:"UTF-8" help:"The text encoding, such as windows-1252, GBK or UTF-16."`
}

// UnmarshalText looks an encoding up by name.
func (e *Encoding) UnmarshalText(name []byte) error { e.name = string(name); return nil }

func (e Encoding) decode(r io.Reader) io.Reader { return r }
