package mysql

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

func FuzzValues(f *testing.F) {
	for _, seed := range [][2]string{
		{"bit", "\x01\x02"}, {"decimal(65,30)", "-1.5"}, {"time(6)", "838:59:59"}, {"timestamp(3)", "0000-00-00 00:00:00"},
		{"bigint unsigned", "18446744073709551615"}, {"json", `{"a":[1e3,{"b\"":2}],"a":0}`},
	} {
		f.Add(seed[0], []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, native string, value []byte) {
		c := conn{settings: &settings{}}
		c.job = time.UTC
		to := typeOf(native)
		if b := rows.NewBuilder(to); c.parser(to, native)(b, value) == nil && b.Len() != 1 {
			t.Fatalf("%d values were added", b.Len())
		}
		if json.Valid(value) {
			_ = checkJSON(string(value))
		}
	})
}
