package userfile

import "strings"

// Suggest returns the choice that word most likely misspells, or "" if none is
// close. It ignores letter case, and among equals takes the first in sorted order.
func Suggest(word string, choices []string) string {
	typed := []rune(strings.ToLower(word))
	best, least := "", min(max(1, len(typed)/3), 3)
	for _, choice := range choices {
		known := []rune(strings.ToLower(choice))
		if max(len(known)-len(typed), len(typed)-len(known)) > least {
			continue
		}
		if d := distance(typed, known); d < least || d == least && (best == "" || choice < best) {
			best, least = choice, d
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range b {
			replace := last[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
