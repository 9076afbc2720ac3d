package expr

import (
	"errors"
	"fmt"
	"strings"
)

// errOperands says that an operator does not take the types of its operands.
var errOperands = errors.New("wrong operands")

// Operator returns "left op right" for + - * / % div & | ^ = <=> <> < <= > >= and or.
func Operator(s Session, op string, left, right Value) (result Value, err error) {
	switch op {
	case "=", "<=>", "<>", "<", "<=", ">", ">=":
		result, err = compare(s, op, left, right)
	case "and", "or":
		if left.Type.Kind > Boolean || right.Type.Kind > Boolean {
			err = errOperands
			break
		}
		result = Of(Boolean.Type(), "(%s %s %s)", convert(s, left, Boolean.Type()), op, convert(s, right, Boolean.Type()))
	default:
		if isTemporal(left.Type) || isTemporal(right.Type) {
			result, err = temporal(s, op, left, right)
		} else {
			result, err = arithmetic(s, op, left, right)
		}
	}
	if errors.Is(err, errOperands) {
		err = fmt.Errorf("the operator %s does not take %s and %s", op, left.Type, right.Type)
	}
	return derived(result, left, right), err
}

// asNumber returns a string as the double that arithmetic takes it for.
func asNumber(s Session, v Value) Value {
	if v.Type.Kind == String {
		return convert(s, v, Double.Type())
	}
	return v
}

func arithmetic(s Session, op string, left, right Value) (Value, error) {
	left, right = asNumber(s, left), asNumber(s, right)
	t, ok := wider(left.Type, right.Type, false)
	bitwise := op == "&" || op == "|" || op == "^"
	switch {
	case !ok || t.Kind != Null && !t.IsNumeric():
		return Value{}, errOperands
	case t.Kind == Decimal && !bitwise:
		return decimalArithmetic(s, op, left, right), nil
	case (bitwise || op == "div") && t.Kind > Long:
		return Value{}, errOperands
	case op == "div":
		t, op = Long.Type(), "//"
	case bitwise && t.Kind == Null:
		t = Int.Type()
	case op == "/" || t.Kind == Null:
		t = Double.Type()
	}
	a, b := convert(s, left, t), convert(s, right, t)
	switch op {
	case "^":
		return Of(t, "xor(%s, %s)", a, b), nil
	case "/", "//", "%":
		if !isNonZero(right) {
			b = nullIfZero(s, b)
		}
	}
	return Of(t, "(%s %s %s)", a, op, b), nil
}

func isNonZero(v Value) bool {
	return v.Literal != nil && isExact(v.Type) && strings.ContainsAny(*v.Literal, "123456789")
}

func nullIfZero(s Session, v Value) Value {
	return Let(s, v, func(v Value) Value { return Of(v.Type, "nullif(%s, 0)", v) })
}

// Unary returns "op v" for + - ~ not.
func Unary(s Session, op string, v Value) (Value, error) {
	t := v.Type
	var ok bool
	var ofNull Kind
	switch op {
	case "not":
		ok, ofNull = t.Kind == Boolean, Boolean
	case "~":
		ok, ofNull = t.IsIntegral(), Int
	default:
		v = asNumber(s, v)
		ok, ofNull = v.Type.IsNumeric() || t.IsInterval(), Double
	}
	if t.Kind == Null {
		v = convert(s, v, ofNull.Type())
	} else if !ok {
		return Value{}, fmt.Errorf("the operator %s does not take %s", op, t)
	}
	if op == "+" {
		op = ""
	}
	return derived(Of(v.Type, "(%s %s)", op, v), v), nil
}
