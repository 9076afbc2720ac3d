package text

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// digits is a number's magnitude in decimal: 0.text times ten to the point.
type digits struct {
	text  []byte // with no zero at either end
	point int
}

// read takes digits with an optional point, and reuses the memory of d.
func (d *digits) read(number []byte) {
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	d.text = append(append(d.text[:0], whole...), fraction...)
	zeros := len(d.text) - len(bytes.TrimLeft(d.text, "0"))
	d.text, d.point = bytes.TrimRight(slices.Delete(d.text, 0, zeros), "0"), len(whole)-zeros
	if len(d.text) == 0 {
		d.point = 0
	}
}

// readFloat takes v to that many places, or with -1 the fewest digits that identify it.
func (d *digits) readFloat(v float64, places int) {
	var buffer [64]byte
	d.read(strconv.AppendFloat(buffer[:0], math.Abs(v), 'f', places, 64))
}

// at returns the digit at an index of text, which is 0 on either side of it.
func (d *digits) at(i int) byte {
	if i < 0 || i >= len(d.text) {
		return '0'
	}
	return d.text[i]
}

// round keeps that many places, and rounds half up or to even.
func (d *digits) round(places int, toEven bool) {
	keep := d.point + places
	if keep >= len(d.text) {
		return
	}
	tie := d.at(keep) == '5' && len(d.text) == keep+1
	up := d.at(keep) >= '5' && (!tie || !toEven || d.at(keep-1)%2 == 1)
	d.text = d.text[:max(keep, 0)]
	if !up {
		if d.text = bytes.TrimRight(d.text, "0"); len(d.text) == 0 {
			d.point = 0
		}
	} else if d.text = bytes.TrimRight(d.text, "9"); len(d.text) > 0 {
		d.text[len(d.text)-1]++
	} else {
		d.text, d.point = append(d.text, '1'), d.point+1
	}
}

// appendWhole writes at least that many digits of the whole part, with a comma between groups if group is positive.
func (d *digits) appendWhole(dst []byte, least, group int) []byte {
	for left := max(d.point, least); left > 0; left-- {
		if dst = append(dst, d.at(d.point-left)); group > 0 && left > 1 && (left-1)%group == 0 {
			dst = append(dst, ',')
		}
	}
	return dst
}

// appendFraction writes the point and that many places, or nothing for none.
func (d *digits) appendFraction(dst []byte, places int) []byte {
	if places > 0 {
		dst = append(dst, '.')
	}
	for i := range places {
		dst = append(dst, d.at(d.point+i))
	}
	return dst
}
