package config

import "github.com/etl-run/etl/internal/secret"

// Connection says how to reach one named database.
type Connection struct {
	Name string
	// URL is plain or JDBC. It is a secret because it may hold the password.
	URL secret.Value
	// User and Password come from the URL's sibling keys and beat the URL's own.
	User     string
	Password secret.Value
}
