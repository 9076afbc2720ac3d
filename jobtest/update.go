package jobtest

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"go.yaml.in/yaml/v4"

	"github.com/etl-run/etl/internal/lazy"
)

// fix is new lines for an expectation.
type fix struct {
	at    passage
	lines []string
}

// newFix returns nil where the file has no place of its own for the lines, or YAML could not hold them.
func newFix(x expectation, c comparison) *fix {
	var cells [][]string
	for _, r := range c.actual {
		cells = append(cells, r.shown)
	}
	if !x.ordered { // An engine's order may change from run to run.
		slices.SortFunc(cells, func(a, b []string) int { return slices.CompareFunc(a, b, naturally) })
	}
	if c.header != nil {
		cells = slices.Insert(cells, 0, c.header)
	}
	f := &fix{at: x.source, lines: align(cells)}
	unfit := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) && r != '\u200d' }
	if holder := f.at.holder; holder != nil && (holder.fixed || strings.ContainsFunc(strings.Join(f.lines, ""), unfit)) {
		return nil
	}
	return f
}

// naturally puts 9 before 10.
func naturally(a, b string) int {
	isWhole := func(text string) bool { return strings.Trim(text, "0123456789") == "" }
	if isWhole(a) != isWhole(b) {
		return map[bool]int{true: -1, false: 1}[isWhole(a)]
	} else if isWhole(a) {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

func align(cells [][]string) (lines []string) {
	const widest = 40
	widths := map[int]int{}
	for _, row := range cells {
		for i, text := range row {
			widths[i] = max(widths[i], min(runewidth.StringWidth(text), widest))
		}
	}
	for _, row := range cells {
		var line strings.Builder
		for i, text := range row[:len(row)-1] {
			line.WriteString(runewidth.FillRight(text+",", widths[i]+1) + " ")
		}
		lines = append(lines, strings.Split(line.String()+row[len(row)-1], "\n")...)
	}
	return lines
}

// Update writes what the runs gave into the expectations that they failed, and
// returns how many those were. It takes these failures out of outcomes.
func (f *File) Update(outcomes []Outcome) (updated int, err error) {
	var fixes []*fix
	for i := range outcomes {
		outcomes[i].Failures = slices.DeleteFunc(outcomes[i].Failures, func(failure Failure) bool {
			// Of cases that share an expectation, only one can be right.
			fits := failure.fix != nil && outcomes[i].Mistake == nil && f.uses(failure.fix.at) == 1
			if fits {
				fixes = append(fixes, failure.fix)
			}
			return fits
		})
	}
	slices.SortFunc(fixes, func(a, b *fix) int { return cmp.Compare(b.at.start.Line, a.at.start.Line) })
	lines := strings.SplitAfter(f.text, "\n")
	for _, fix := range fixes {
		if fix.at.holder != nil {
			lines = fix.apply(lines)
		} else {
			err = errors.Join(err, os.WriteFile(fix.at.start.File, []byte(strings.Join(fix.lines, "\n")+"\n"), 0o666))
		}
	}
	if text := strings.Join(lines, ""); text != f.text {
		err = errors.Join(err, os.WriteFile(f.Path, []byte(text), 0o666))
	}
	return len(fixes), err
}

func (f *File) uses(at passage) (count int) {
	for _, c := range f.Cases {
		for _, x := range c.expected {
			if x.source.start == at.start {
				count++
			}
		}
	}
	return count
}

var (
	// keyLine captures a key with its colon, and a comment after the value.
	keyLine = lazy.Regexp(`^( *(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|.*?) *:)(?:\s+(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^#\s].*?))??(\s+#.*?)?\s*$`)
	comment = lazy.Regexp(`^\s*#`)
)

// apply replaces the holder's value by a block. Its key is on a line of its own, in lines that keep their ends.
func (f *fix) apply(lines []string) []string {
	holder := f.at.holder
	first, indent := holder.key.Line-1, holder.key.Column-1
	isBlock := holder.value.Style&yaml.LiteralStyle != 0 && strings.TrimSpace(f.at.text) != ""
	end, depth := first+1, indent+2
	if isBlock {
		depth = f.at.indent
	}
	var kept []string
	for i := end; i < len(lines); i++ {
		if strings.TrimSpace(lines[i]) == "" {
			continue
		}
		if indentOf(lines[i]) <= indent || isBlock && i >= f.at.start.Line-1 && indentOf(lines[i]) < depth {
			break
		} else if comment().MatchString(lines[i]) && (!isBlock || i < f.at.start.Line-1) { // In the new block it would be a row.
			kept = append(kept, strings.Repeat(" ", indent)+strings.TrimLeft(lines[i], " "))
		}
		end = i + 1
	}
	ending := "\n"
	if strings.HasSuffix(lines[0], "\r\n") {
		ending = "\r\n"
	}
	parts := keyLine().FindStringSubmatch(lines[first])
	if parts == nil {
		return lines
	}
	opener := " |"
	if len(f.lines) == 0 {
		opener = ` ""`
	}
	block := slices.Concat(kept, []string{parts[1] + opener + parts[2] + ending})
	for _, line := range f.lines {
		block = append(block, strings.Repeat(" ", depth)+line+ending)
	}
	return slices.Replace(lines, first, end, block...)
}
