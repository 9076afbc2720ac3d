package cells

import (
	"bytes"
	"fmt"

	"github.com/etl-run/etl/internal/rows"
)

// Parser returns the parser of a column whose type was declared or inferred. It
// reads canonical and local spellings, and a blank cell as NULL; text it takes
// as it is. It calls survey, which returns the survey of the whole table, only
// for a value that needs the evidence. An error about another line is an *Error.
//
// Unlike those of package rows, the parser is not safe for concurrent use.
func (s *Style) Parser(t rows.Type, column int, survey func() (*Survey, error)) rows.Parser {
	p := &parser{style: s, canonical: rows.NewParser(t, s.zone), column: column, survey: survey}
	switch t.Kind {
	case rows.Text, rows.Binary:
		return p.canonical
	case rows.Bool:
		p.respell = func(text []byte) ([]byte, error) { return bytes.ToLower(text), nil }
	case rows.Int8, rows.Int16, rows.Int32, rows.Int64, rows.Uint8, rows.Uint16, rows.Uint32, rows.Uint64,
		rows.Float32, rows.Float64, rows.Decimal, rows.Numeric:
		p.respell, p.decimal = p.respellNumber, s.decimal
		p.local = s.decimal == comma
		p.doubtPoints = s.decimal == 0 && !s.trustPoints
	case rows.Date, rows.Time, rows.Timestamp, rows.TimestampNS, rows.TimestampTZ:
		p.respell, p.local = p.respellMoment, s.patterns != nil
	default:
		p.respell = func(text []byte) ([]byte, error) { return text, nil }
	}
	return p.parse
}

type parser struct {
	style     *Style
	canonical rows.Parser
	// respell returns the canonical spelling, or else text for canonical to refuse.
	respell func(text []byte) ([]byte, error)
	column  int
	survey  func() (*Survey, error)

	local       bool // the canonical spelling is not worth trying first
	doubtPoints bool // 1.234 needs evidence
	decimal     mark
	order       order
	scratch     []byte
}

func (p *parser) parse(b *rows.Builder, text []byte) error {
	if !p.local && (!p.doubtPoints || !mayBeGrouped(trim(text))) && p.canonical(b, text) == nil {
		return nil
	}
	if text = trim(text); len(text) == 0 {
		b.Null()
		return nil
	}
	p.local = true
	respelled, err := p.respell(text)
	if err != nil {
		return err
	}
	if err = p.canonical(b, respelled); err != nil && !bytes.Equal(text, respelled) {
		// The same error whether or not an earlier value has made the column local.
		return fmt.Errorf("%q: %w", text, err)
	}
	return err
}

func (p *parser) respellNumber(text []byte) ([]byte, error) {
	both, asPoint := respellNumber(p.scratch[:0], text, point)
	split := len(both)
	both, asComma := respellNumber(both, text, comma)
	p.scratch = both
	trusted := asPoint && bytes.Equal(both[:split], text) && (p.style.trustPoints || !asComma) && p.style.decimal != comma
	switch {
	case trusted || !asPoint && !asComma:
		return text, nil
	case asPoint && asComma && bytes.Equal(both[:split], both[split:]):
		return both[:split], nil
	}
	if p.decimal == 0 {
		survey, err := p.survey()
		if err != nil {
			return nil, err
		}
		decimal, err := survey.Column(p.column).decimal()
		if err != nil {
			return nil, err
		}
		// Such a value is taken as a decimal on sight, and may be on its way already.
		if open := survey.columns[p.column].samples[openPoint]; decimal == comma && p.style.trustPoints && open.found() {
			return nil, openNumber(open)
		}
		p.decimal = decimal
	}
	switch {
	case p.decimal == point && asPoint:
		return both[:split], nil
	case p.decimal == comma && asComma:
		return both[split:], nil
	}
	return nil, fmt.Errorf("%q does not have the column's decimal separator", text)
}

func (p *parser) respellMoment(text []byte) ([]byte, error) {
	for _, pattern := range p.style.patterns {
		var matches bool
		if p.scratch, matches = pattern.respell(p.scratch[:0], text); matches {
			return p.scratch, nil
		}
	}
	var m moment
	if !m.read(text) {
		return text, RefuseSerial(text)
	}
	if m.shortYear || m.numeric && p.order == 0 {
		survey, err := p.survey()
		if err != nil {
			return nil, err
		}
		if p.order, err = survey.Column(p.column).order(); err != nil {
			return nil, err
		}
	}
	p.scratch = m.append(p.scratch[:0], p.order)
	return p.scratch, nil
}

// RefuseSerial explains a value in a date column that is a spreadsheet's count of
// days, such as 45352.5. Its first day depends on the spreadsheet, so it is not read.
func RefuseSerial(text []byte) error {
	const serialDigits = 5 // the years 1927 to 2173
	if countDigits(text) != serialDigits || len(text) > serialDigits && text[serialDigits] != '.' && text[serialDigits] != ',' {
		return nil
	}
	return fmt.Errorf("%s looks like a spreadsheet's serial number for a date; format the cells as dates, "+
		"or read the column as a number and count the days from 1899-12-30 in SQL", rows.Quote(text))
}
