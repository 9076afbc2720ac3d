package parser

import (
	"errors"

	"github.com/etl-run/etl/datasource"
)

// ParseFile reads and parses the job file at path.
func ParseFile(path string, connectors []*datasource.Connector) (*Job, []Diagnostic, error) {
	return Parse(path, nil, connectors)
}

// Parse checks a job file and returns it with its warnings. The error is of type Errors.
func Parse(file string, text []byte, connectors []*datasource.Connector) (*Job, []Diagnostic, error) {
	return nil, nil, errors.ErrUnsupported
}
