package interpreter

import "reflect"

// Withhold takes from scripts the functions and types of a package that deny chooses.
// Such a function calls refuse, which must not return, and such a type is undefined.
func (o Overrides) Withhold(importPath string, deny func(name string) bool, refuse func(name string)) {
	for name, symbol := range symbolsOf(importPath) {
		whole := importPath + "." + name
		if _, overridden := o[whole]; overridden || symbol == nil || !deny(name) {
			continue
		}
		if _, isType := symbol.(typeName); isType {
			o[whole] = nil
		} else if signature := reflect.TypeOf(symbol); signature.Kind() == reflect.Func {
			o[whole] = reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value {
				refuse(whole)
				return nil
			}).Interface()
		}
	}
}
