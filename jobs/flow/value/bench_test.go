package value

import "testing"

var order = []byte(`{"id":1234567,"ts":1709251200123,"type":"purchase","user":{"id":48213,"name":"Ada Lovelace","country":"GB"},"sku":"SKU-004711","qty":3,"price":19.99,"currency":"EUR","tags":["new","promo"],"paid":true,"note":"leave at door"}`)

func BenchmarkDecodeJSON(b *testing.B) {
	var a Arena
	b.SetBytes(int64(len(order)))
	for b.Loop() {
		a.Reset()
		if _, err := a.DecodeJSON(order); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkPick(b *testing.B) {
	p := NewPicker([]string{"id", "ts", "type", "sku", "qty", "price", "currency", "paid"})
	for b.Loop() {
		if _, err := p.Pick(order); err != nil {
			b.Fatal(err)
		}
	}
}
