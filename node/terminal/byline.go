package terminal

import (
	"slices"
	"strings"
)

// maxBylines is how many senders a wake names.
const maxBylines = 3

// joinBylines makes one line that tells a user who wrote, and where.
func joinBylines(all []string) string {
	var shown []string
	for _, byline := range all {
		if byline != "" && !slices.Contains(shown, byline) {
			shown = append(shown, byline)
		}
	}
	switch {
	case len(shown) == 0: // the node is older than this program
		return "Mail"
	case len(shown) > maxBylines:
		shown = append(shown[:maxBylines], "And more")
	}
	return strings.Join(shown, ". ")
}
