// Package initials is a script with a source, a target and an SQL function.
package initials

import (
	"strings"

	"github.com/etl-run/etl/plugins"
)

// Transform emits a row for each of the comma-separated names.
func Transform(step plugins.Step) error {
	step.Declare("id bigint, name text")
	for i, name := range strings.Split(step.Arg("names"), ",") {
		step.Emit(i+1, strings.TrimSpace(name))
	}
	return nil
}

// Initials returns the first letter of each word.
func Initials(name string) (letters string) {
	for _, word := range strings.Fields(name) {
		letters += string([]rune(word)[0])
	}
	return letters
}

// Greet logs each row that it is given.
func Greet(step plugins.Step) error {
	for people := step.Input(); people.Next(); {
		var person struct{ Name, Initials string }
		people.Scan(&person)
		step.Logf("Hello, %s (%s)", person.Name, person.Initials)
	}
	return nil
}
