package scheduler

import (
	"cmp"
	"slices"
	"sort"

	"github.com/etl-run/etl/jobs/runlog"
)

// stretch is a half-open range of positions in a ledger.
type stretch struct{ start, end int64 }

// ledger is the spans of one series, in order.
type ledger []runlog.Span

// within returns the spans that overlap s.
func (l ledger) within(s stretch) ledger {
	first := sort.Search(len(l), func(i int) bool { return l[i].End > s.start })
	last := sort.Search(len(l), func(i int) bool { return l[i].Start >= s.end })
	return l[first:max(first, last)]
}

func (l ledger) filter(keep func(runlog.Span) bool) ledger {
	return slices.DeleteFunc(slices.Clone(l), func(span runlog.Span) bool { return !keep(span) })
}

// finished leaves out the spans that are due again.
func (l ledger) finished() ledger {
	return l.filter(func(span runlog.Span) bool { return span.Pass == "" })
}

// gaps returns the parts of s that no span covers.
func (l ledger) gaps(s stretch) (gaps []stretch) {
	for _, span := range l.within(s) {
		if span.Start > s.start {
			gaps = append(gaps, stretch{s.start, span.Start})
		}
		s.start = span.End
	}
	if s.start < s.end {
		gaps = append(gaps, s)
	}
	return gaps
}

// overlaid returns l with span in the place of what it overlaps.
func (l ledger) overlaid(span runlog.Span) ledger {
	result := ledger{span}
	for _, old := range l {
		for _, rest := range (ledger{span}).gaps(stretch{old.Start, old.End}) {
			old.Start, old.End = rest.start, rest.end
			result = append(result, old)
		}
	}
	slices.SortFunc(result, func(a, b runlog.Span) int { return cmp.Compare(a.Start, b.Start) })
	return result
}

// union sorts stretches and joins those that touch.
func union(stretches []stretch) (joined []stretch) {
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.start, b.start) })
	for _, s := range stretches {
		if last := len(joined) - 1; last >= 0 && s.start <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else if s.start < s.end {
			joined = append(joined, s)
		}
	}
	return joined
}
