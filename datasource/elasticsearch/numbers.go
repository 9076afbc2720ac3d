package elasticsearch

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/rows"
)

// safeDigits is how many digits any double keeps.
const safeDigits = 15

// checkUpdate refuses a number that the server would round. It stores a whole
// document as it was sent, but reads the fractions of an update as doubles.
func checkUpdate(body []byte) error {
	if !mayHaveLongNumber(body) {
		return nil
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(body)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // It is the end, or a fault for the server to name.
		}
		if token.Kind() != '0' {
			continue
		}
		number := []byte(token.String())
		if bytes.ContainsAny(number, ".eE") && !bytes.Equal(rows.SignificantDigits(nil, number), rows.SignificantDigits(nil, asDouble(number))) {
			return fmt.Errorf("an update would round %.60s in the field %s, as the server reads it as a double; round it, or cast it to text",
				number, rows.Quote(decoder.StackPointer().LastToken()))
		}
	}
}

func mayHaveLongNumber(body []byte) bool {
	run := 0
	for _, c := range body {
		if c >= '0' && c <= '9' {
			if run++; run > safeDigits {
				return true
			}
		} else if c != '.' {
			run = 0
		}
	}
	return false
}

func asDouble(number []byte) []byte {
	value, _ := strconv.ParseFloat(string(number), 64) // Out of range it is infinite, whose digits match none.
	return strconv.AppendFloat(nil, value, 'e', -1, 64)
}
