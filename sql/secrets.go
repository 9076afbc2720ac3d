package sql

import "context"

type secretsKey struct{}

// WithSecrets tells an engine whose statements others can read which values to keep out of their text.
func WithSecrets(ctx context.Context, values func() []string) context.Context {
	return context.WithValue(ctx, secretsKey{}, values)
}

// Secrets returns the values that WithSecrets has named.
func Secrets(ctx context.Context) []string {
	if values, ok := ctx.Value(secretsKey{}).(func() []string); ok {
		return values()
	}
	return nil
}
