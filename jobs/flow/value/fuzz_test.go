package value

import "testing"

func FuzzRestore(f *testing.F) {
	store := NewStore()
	tree, err := store.Arena().DecodeJSON([]byte(`{"a":[1.50,"x",null,true,{}]}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(appendStored([]byte{storeVersion}, tree))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		if store := NewStore(); store.Restore(snapshot) == nil {
			_, _ = store.Root().AppendJSON(nil)
			if err := NewStore().Restore(store.Snapshot()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
