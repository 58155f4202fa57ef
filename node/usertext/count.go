package usertext

import (
	"regexp"
	"strconv"
	"strings"
)

var countForm = regexp.MustCompile(`^([+-]?(?:\d+|\d{1,3}(?:,\d{3})+))(?:\.(\d+))?([km]?)$`)

// Count reads a whole number as people write a large one: 2000000, 2,000,000, 200k or 1.5M.
func Count(typed string) (n int64, ok bool) {
	parts := countForm.FindStringSubmatch(Fold(typed))
	if parts == nil {
		return 0, false
	}
	whole, fraction := strings.ReplaceAll(parts[1], ",", ""), parts[2]
	zeros := map[string]int{"k": 3, "m": 6}[parts[3]] - len(fraction)
	if zeros < 0 { // 2.000 is two thousand to some, and two to others
		return 0, false
	}
	n, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", zeros), 10, 64)
	return n, err == nil
}
