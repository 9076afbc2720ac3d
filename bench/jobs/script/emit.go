// Package script is the script of the case script-emit.
package script

import (
	"strconv"

	"github.com/etl-run/etl/plugins"
)

type row struct {
	ID    int
	Name  string
	Price float64
}

// Transform emits as many rows as the argument rows says.
func Transform(step plugins.Step) error {
	count, err := strconv.Atoi(step.Arg("rows"))
	for i := 0; i < count; i++ {
		step.Emit(row{i, "item " + strconv.Itoa(i), float64(i) + 0.5})
	}
	return err
}
