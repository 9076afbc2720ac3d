package syntax

import "slices"

const maxGroupingSets = 4096

// grouping reads a GROUP BY clause, in which a set is a list of indexes into Keys.
type grouping struct {
	*parser
	*GroupBy
}

func (p *parser) groupBy(at At) *GroupBy {
	g, plain := grouping{p, &GroupBy{At: at}}, true
	elements := list(p, func() [][]int {
		if sets := g.analytics(); sets != nil {
			plain = false
			return sets
		}
		return [][]int{{g.key()}}
	})
	switch {
	case !plain:
		g.Sets = g.product(elements)
	case p.accept("with", "rollup"):
		g.Sets = g.rollup(slices.Concat(elements...))
	case p.accept("with", "cube"):
		g.Sets = g.cube(slices.Concat(elements...))
	case p.at("grouping", "sets"): // The keys before it only set the order of grouping_id's bits.
		g.Sets = g.analytics()
	}
	return g.GroupBy
}

func (g grouping) key() int {
	g.Keys = append(g.Keys, g.expression())
	return len(g.Keys) - 1
}

// analytics reads ROLLUP, CUBE or GROUPING SETS, or returns nil.
func (g grouping) analytics() [][]int {
	defer g.unnest(g.nest())
	switch {
	case g.peek(1).key == "(" && g.accept("rollup"):
		return g.rollup(bracketed(g.parser, g.set))
	case g.peek(1).key == "(" && g.accept("cube"):
		return g.cube(bracketed(g.parser, g.set))
	case !g.accept("grouping", "sets"):
		return nil
	}
	count := 0
	return slices.Concat(bracketed(g.parser, func() [][]int {
		sets := g.analytics()
		if sets == nil {
			sets = [][]int{g.set()}
		}
		count += len(sets)
		g.limit(count)
		return sets
	})...)
}

func (g grouping) set() []int {
	switch {
	case g.accept("(", ")"):
		return nil
	case g.at("(") && g.afterBrackets().in(",", ")") && !g.atBracketedQuery():
		return bracketed(g.parser, g.key)
	}
	return []int{g.key()}
}

func (g grouping) rollup(parts [][]int) (sets [][]int) {
	g.limit(len(parts) + 1)
	for n := len(parts); n >= 0; n-- {
		sets = append(sets, slices.Concat(parts[:n]...))
	}
	return sets
}

func (g grouping) cube(parts [][]int) [][]int {
	choices := make([][][]int, len(parts))
	for i, part := range parts {
		choices[i] = [][]int{part, nil}
	}
	return g.product(choices)
}

// product returns every union of one set from each of the choices.
func (g grouping) product(choices [][][]int) [][]int {
	sets := [][]int{nil}
	for _, choice := range choices {
		g.limit(len(sets) * len(choice))
		var longer [][]int
		for _, set := range sets {
			for _, more := range choice {
				longer = append(longer, slices.Concat(set, more))
			}
		}
		sets = longer
	}
	return sets
}

func (g grouping) limit(sets int) {
	if sets > maxGroupingSets {
		g.fail(g.At, "this comes to more than %d grouping sets", maxGroupingSets)
	}
}
