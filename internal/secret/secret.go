// Package secret keeps passwords and tokens out of anything that is printed.
package secret

// Value is a secret. It prints, logs and marshals redacted.
type Value struct {
	// A function, so that not even reflection over an unexported field shows it.
	reveal func() string
}

const redacted = "[redacted]"

// New wraps text.
func New(text string) Value {
	if text == "" {
		return Value{}
	}
	return Value{reveal: func() string { return text }}
}

// Reveal returns the secret itself, for the driver that needs it.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// IsSet reports whether there is a secret.
func (v Value) IsSet() bool { return v.reveal != nil }

func (Value) String() string { return redacted }

// MarshalText redacts the secret in JSON and structured logs.
func (Value) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// UnmarshalText lets a Value be a key of a job file.
func (v *Value) UnmarshalText(text []byte) error {
	*v = New(string(text))
	return nil
}
