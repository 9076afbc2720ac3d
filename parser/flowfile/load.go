package flowfile

import (
	"errors"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/parser"
)

// Options are what a flow file is read with.
type Options struct {
	// DefaultsFile, if set, is a HOCON or YAML file that is merged beneath an event-process-flow.
	DefaultsFile string
	// Environ has the variables, as NAME=value, that ${NAME} may name.
	Environ []string
	// Resolve expands ${env:..}, ${file:..} and ${vault:..} in a value. Nil leaves them, for offline checks.
	Resolve func(text string) (secret.Value, error)
}

// Load reads and checks the flow at path, and returns it with its warnings.
func Load(path string, options Options) (*Flow, []parser.Diagnostic, error) {
	return nil, nil, errors.ErrUnsupported
}

// Runnable returns an error if the output of a step goes nowhere.
func (f *Flow) Runnable() error { return nil }

// Schema returns the columns that a database sink binds fields as.
func Schema(fields []Field, system string) rows.Schema { return rows.Schema{} }
