package secret

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestNothingPrintsIt(t *testing.T) {
	value := New("CANARY")
	holder := struct{ Exported, hidden Value }{value, value}
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb+verb, value, holder, &holder)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value, "holder", holder)
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "CANARY") || !strings.Contains(out.String(), `{"Exported":"[redacted]"}`) {
		t.Error(out.String())
	}
}

func TestReveal(t *testing.T) {
	for _, text := range []string{"", "sesame"} {
		var value Value
		if err := value.UnmarshalText([]byte(text)); err != nil || value.Reveal() != text || value.IsSet() != (text != "") {
			t.Errorf("%q is revealed as %q, %v", text, value.Reveal(), err)
		}
	}
}
