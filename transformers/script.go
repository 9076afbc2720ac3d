package transformers

import (
	"errors"

	"github.com/etl-run/etl/datasource"
)

// chooseScript returns the connector for transformerType=dynamic_object.
func chooseScript(string) (*datasource.Connector, error) {
	return nil, errors.New("transformerType=dynamic_object is not available in this version")
}
