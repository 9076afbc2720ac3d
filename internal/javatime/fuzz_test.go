package javatime

import (
	"testing"
	"time"
)

func FuzzPattern(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-03-01T10:00:00.123+05:30", int64(0))
	f.Add("EEE, d MMM yy h:mm a z", "Fri, 1 Mar 24 3:04 PM GMT+1", int64(-1)<<60)
	f.Add("G YYYY ww u D F W kK[ Z]", "AD 2024 09 5 61 1 1 241 -0800", int64(1)<<50)
	f.Fuzz(func(_ *testing.T, source, text string, micros int64) {
		for _, compile := range []func(string, *Zone) (*Pattern, error){Compile, CompileOption} {
			pattern, err := compile(source, NewZone(time.UTC))
			if err != nil {
				continue
			}
			_, _ = pattern.Append(nil, micros)
			if pattern.CanParse() == nil {
				_, _, _ = pattern.Parse([]byte(text), time.Unix(1e9, 0))
			}
		}
	})
}
