// Package suggest finds the word that a user probably meant.
package suggest

import "strings"

// Closest returns the known word nearest to a misspelt one, or "" if none is near.
func Closest(word string, known []string) string {
	const longestWord = 200 // Comparing takes quadratic time.
	if len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", min(max(1, len(word)/3)+1, len(word))
	for _, candidate := range known {
		if abs(len(candidate)-len(word)) >= bestDistance+2 {
			continue
		}
		if d := distance(normal(word), normal(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` to end a message with, or "".
func Hint(word string, known []string) string {
	if best := Closest(word, known); best != "" {
		return `; did you mean "` + best + `"?`
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func normal(word string) []rune { return []rune(separators.Replace(strings.ToLower(word))) }

func abs(n int) int { return max(n, -n) }

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	before, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			substitute := previous[j-1]
			if a[i-1] != b[j-1] {
				substitute++
			}
			current[j] = min(previous[j]+1, current[j-1]+1, substitute)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], before[j-2]+1)
			}
		}
		before, previous, current = previous, current, before
	}
	return previous[len(b)]
}
