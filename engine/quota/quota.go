// Package quota reads what model servers and agent programs say of a usage limit. They share no
// codes, so it goes by their words.
package quota

import (
	"regexp"
	"time"
)

// Patience is the longest that a turn waits to ask again. It holds up its session's inbox meanwhile, so a
// longer wait is a limit.
const Patience = 2 * time.Minute

var (
	saysNoCredit = regexp.MustCompile(`(?i)insufficient[ _](quota|balance|credits?|funds)|credit balance|out of credits?|credits are depleted|payment required|billing_(error|hard_limit)`)
	saysUsedUp   = regexp.MustCompile(`(?i)usage[ _]?limit|(daily|weekly|monthly|session|spend(ing)?) (quota|limit|cap)|hit your .{0,20}limit|quota[ _](exhausted|exceeded)|exhausted your|exceeded your current quota`)
	saysBrief    = regexp.MustCompile(`(?i)per[ _-]?(min|sec)|not your usage limit`)
	saysDaily    = regexp.MustCompile(`(?i)per[ _-]?day`)
)

// NoCredit reports whether an error says that the account needs money, which no wait brings.
func NoCredit(said string) bool { return saysNoCredit.MatchString(said) }

// UsedUp reports whether an error names an allowance for hours or more, and not a passing rate limit.
func UsedUp(said string) bool {
	return saysDaily.MatchString(said) || saysUsedUp.MatchString(said) && !saysBrief.MatchString(said)
}

// Lasting reports whether an error won't pass while a turn waits, and when it will if it says so.
func Lasting(said string) (until time.Time, lasting bool) {
	if NoCredit(said) {
		return time.Time{}, true
	}
	if until = Until(said, time.Now()); until.IsZero() {
		return until, UsedUp(said)
	}
	return until, Far(until)
}

// Far reports whether until is further off than a turn waits.
func Far(until time.Time) bool { return time.Until(until) > Patience }
