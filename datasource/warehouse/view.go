package warehouse

import (
	"context"
	"errors"
)

func (t *table) readView(context.Context) (relation, error) {
	return relation{}, errors.New("views are not supported")
}
