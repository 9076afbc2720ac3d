package expr

import "strings"

// Coercing returns a scalar function whose arguments go through Coerce, if there are kinds.
func Coercing(least, most int, translate func(*Call) (Value, error), kinds ...Kind) Function {
	return Function{Min: least, Max: most, Translate: func(call *Call) (Value, error) {
		if len(kinds) > 0 {
			if err := call.Coerce(kinds...); err != nil {
				return Value{}, err
			}
		}
		return translate(call)
	}}
}

// Native returns the translation that formats a call's arguments as SQL. A
// format that numbers them, as in %[1]s, may repeat them: each goes through Let.
func Native(result Type, format string) func(*Call) (Value, error) {
	repeats := strings.Contains(format, "%[")
	return func(call *Call) (Value, error) {
		var arguments []any
		var next func(v Value) Value
		rest := func() Value {
			switch {
			case len(arguments) == len(call.Args):
				return Of(result, format, arguments...)
			case repeats:
				return Let(call, call.Args[len(arguments)], next)
			default:
				return next(call.Args[len(arguments)])
			}
		}
		next = func(v Value) Value {
			arguments = append(arguments, v)
			return rest()
		}
		return rest(), nil
	}
}
