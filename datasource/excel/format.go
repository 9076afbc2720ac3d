package excel

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/lazy"
)

// format is what a number format says about the meaning of a cell's number.
type format struct {
	date, clock bool
	elapsed     bool   // [h]:mm, a duration
	digits      string // such as 00000 or 000-0000, which make a code of the number
	nullRow     bool
}

// nullRowCode shows any value as General does. The target puts it on the first
// cell of a row of NULLs, which would otherwise be a gap that the source skips.
const nullRowCode = `General;\-General;General;@`

var (
	elapsedPart = lazy.Regexp(`\[(h+|m+|s+)\]`)
	// decoration is quoted and escaped text, padding, colours, conditions and locales.
	decoration = lazy.Regexp(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[+-]`)
	localeTag  = lazy.Regexp(`^\[\$-[^\]]*\]`)
	codeDigits = lazy.Regexp(`^0[0 -]*0$`)
)

func parseFormat(code string) format {
	if code == nullRowCode {
		return format{nullRow: true}
	}
	code = strings.ToLower(code)
	first, _, _ := strings.Cut(localeTag().ReplaceAllString(code, ""), ";")
	if digits := strings.NewReplacer(`\-`, "-", `\ `, " ", `"-"`, "-").Replace(first); codeDigits().MatchString(digits) {
		return format{digits: digits}
	}
	if elapsedPart().MatchString(code) {
		return format{elapsed: true}
	}
	letters := decoration().ReplaceAllString(code, "")
	clock := strings.ContainsAny(letters, "hs")
	if !clock && strings.ContainsAny(letters, "0#") { // a number with an unquoted unit, such as 0.00 DM
		return format{}
	}
	return format{clock: clock, date: strings.ContainsAny(letters, "yd") || !clock && strings.Contains(letters, "m")}
}

// builtInFormat knows the formats that a workbook uses by number. Those from 27 on belong to Asian locales.
func builtInFormat(id int) format {
	between := func(low, high int) bool { return id >= low && id <= high }
	return format{
		date:    between(14, 17) || id == 22 || between(27, 31) || id == 36 || between(50, 58) || between(71, 74) || id == 77 || id == 81,
		clock:   between(18, 22) || between(32, 35) || id == 45 || id == 47 || between(75, 78) || id == 80,
		elapsed: id == 46 || id == 79,
	}
}

// readFormats returns the format of each cell style.
func (w *workbook) readFormats() ([]format, error) {
	if w.styles == "" {
		return nil, nil
	}
	type entry struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Custom []entry `xml:"numFmts>numFmt"`
		Cells  []entry `xml:"cellXfs>xf"`
	}
	if err := w.decode(w.styles, &styles); err != nil {
		return nil, err
	}
	custom := map[int]format{}
	for _, f := range styles.Custom {
		custom[f.ID] = parseFormat(f.Code)
	}
	formats := make([]format, len(styles.Cells))
	for i, style := range styles.Cells {
		var ok bool
		if formats[i], ok = custom[style.ID]; !ok {
			formats[i] = builtInFormat(style.ID)
		}
	}
	return formats, nil
}

// appendCode writes a whole number into the zeros of a format. Digits too many go in front.
func appendCode(dst, digits []byte, pattern string) []byte {
	extra := len(digits) - strings.Count(pattern, "0")
	dst = append(dst, digits[:max(extra, 0)]...)
	for _, c := range []byte(pattern) {
		if c == '0' {
			if extra >= 0 {
				c = digits[extra]
			}
			extra++
		}
		dst = append(dst, c)
	}
	return dst
}

// Dates are days since an epoch, given here in days since 1970. The 1900 system
// counts a 29 February 1900 as day 60, so its epoch only holds after that.
const (
	epoch1900, epoch1904 = -25569, -24107
	falseLeapDay         = 60
	lastDay              = 2932896 // 9999-12-31
	millisPerDay         = 86_400_000
)

func (w *workbook) epoch() int64 {
	if w.date1904 {
		return epoch1904
	}
	return epoch1900
}

// appendMoment spells a date, time or duration. It rounds to the millisecond,
// Excel's finest unit, since the number is only the nearest double.
func appendMoment(dst []byte, serial float64, f format, epoch int64) ([]byte, kind, error) {
	if math.Abs(serial) > lastDay-epoch1900+1 {
		return dst, failed, fmt.Errorf("%v is formatted as a date, but is too large for one; correct the cell or its format", serial)
	}
	millis := int64(math.Round(serial * millisPerDay))
	if f.elapsed || !f.date && millis <= millisPerDay {
		k := moment
		if f.elapsed || millis < 0 || millis == millisPerDay {
			k = duration
		}
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		if millis < 10*3_600_000 {
			dst = append(dst, '0')
		}
		dst = strconv.AppendInt(dst, millis/3_600_000, 10)
		return time.UnixMilli(millis).UTC().AppendFormat(dst, ":04:05.999"), k, nil
	}
	if day := millis / millisPerDay; epoch == epoch1900 && millis >= 0 && day <= falseLeapDay {
		switch {
		case day == 0 && f.clock:
			return appendMoment(dst, serial, format{clock: true}, epoch)
		case day == 0 || day == falseLeapDay:
			return dst, failed, errors.New("it shows 0 January or 29 February 1900, which is no day; correct or clear the cell")
		}
		epoch++
	}
	layout := time.DateOnly
	if f.clock || millis%millisPerDay != 0 {
		layout = "2006-01-02 15:04:05.999"
	}
	return time.UnixMilli(epoch*millisPerDay+millis).UTC().AppendFormat(dst, layout), moment, nil
}
