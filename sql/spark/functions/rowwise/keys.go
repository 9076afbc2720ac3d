package rowwise

import (
	"fmt"
	"hash/maphash"

	"github.com/etl-run/etl/internal/rows"
)

var keySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// Keys finds a key that occurs twice in a map. It holds 128-bit hashes, so that no key is allocated.
type Keys struct {
	seen map[[2]uint64]struct{}
}

// Reset starts a new map.
func (k *Keys) Reset() { clear(k.seen) }

// Add fails if key has been added before.
func (k *Keys) Add(key []byte) error {
	if k.seen == nil {
		k.seen = map[[2]uint64]struct{}{}
	}
	count := len(k.seen)
	if k.seen[[2]uint64{maphash.Bytes(keySeeds[0], key), maphash.Bytes(keySeeds[1], key)}] = struct{}{}; len(k.seen) == count {
		return fmt.Errorf("the key %s occurs twice in one map", rows.Quote(key))
	}
	return nil
}
