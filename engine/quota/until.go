package quota

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxWait is the furthest end that is believed. No allowance lasts longer than a month.
const maxWait = 32 * 24 * time.Hour

const (
	leadIn = `(?i)(?:try again|retry|resets?|regain access)`
	span   = `(\d+(?:\.\d+)?) ?(ms|milliseconds?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)`
)

var (
	statesEpoch   = regexp.MustCompile(`(?i)(?:resets_?at|ratelimit-(?:unified-)?reset|limit reached)\W{1,8}(\d{10})(?:\d{3})?\b`)
	statesSeconds = regexp.MustCompile(`(?i)(?:resets_in_seconds|retry-after)\W{1,8}(\d{1,9})\b`)
	statesSpan    = regexp.MustCompile(`(?:` + leadIn + ` (?:in|after) |(?:retry|reset)Delay\W{1,8})((?:` + span + `(?:,? (?:and )?)?)+)`)
	statesDate    = regexp.MustCompile(leadIn + `(?:(?:TimeStamp|_?at)\W{1,8}| at | on )(\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d)(:\d\d)?(?:\.\d+)? ?(Z|UTC|[+-]\d\d:\d\d)`)
	statesClock   = regexp.MustCompile(leadIn + ` (?:at |on )?(?:([a-z]{3}) (\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?(\d\d?)(:\d\d)?[ \x{202f}]?([ap]m)(?: \(([\w/+-]+)\))?`)
	spanPart      = regexp.MustCompile(`(?i)` + span)
)

// Until returns the time at which an error says that its limit ends, or zero. A time of day with no zone is in now's.
func Until(said string, now time.Time) time.Time {
	for _, read := range []func(string, time.Time) time.Time{epoch, date, wait, clock} {
		if until := Believable(read(said, now), now); !until.IsZero() {
			return until
		}
	}
	return time.Time{}
}

// Believable returns until, or zero if that has passed or is absurdly far off.
func Believable(until, now time.Time) time.Time {
	if !until.After(now) || until.Sub(now) > maxWait {
		return time.Time{}
	}
	return until
}

func epoch(said string, _ time.Time) time.Time {
	m := statesEpoch.FindStringSubmatch(said)
	if m == nil {
		return time.Time{}
	}
	return time.Unix(int64(number(m[1])), 0)
}

func date(said string, _ time.Time) time.Time {
	m := statesDate.FindStringSubmatch(said)
	if m == nil {
		return time.Time{}
	}
	at, _ := time.Parse(time.RFC3339, m[1]+"T"+m[2]+cmp.Or(m[3], ":00")+strings.Replace(m[4], "UTC", "Z", 1)) // zero if there is no such day
	return at
}

func wait(said string, now time.Time) time.Time {
	var seconds float64
	if m := statesSeconds.FindStringSubmatch(said); m != nil {
		seconds = number(m[1])
	} else if m := statesSpan.FindStringSubmatch(said); m != nil {
		for _, part := range spanPart.FindAllStringSubmatch(strings.ToLower(m[1]), -1) {
			unit := map[byte]float64{'d': 24 * 3600, 'h': 3600, 'm': 60, 's': 1}[part[2][0]]
			if part[2] == "ms" || strings.HasPrefix(part[2], "milli") {
				unit = 0.001
			}
			seconds += number(part[1]) * unit
		}
	}
	return now.Add(time.Duration(min(seconds, 2*maxWait.Seconds()) * float64(time.Second)))
}

// clock reads a time that is meant for a person. That leaves out the seconds, so the limit may last to the
// end of its minute.
func clock(said string, now time.Time) time.Time {
	m := statesClock.FindStringSubmatch(said)
	if m == nil {
		return time.Time{}
	}
	if m[6] != "" {
		zone, err := time.LoadLocation(m[6])
		if err != nil {
			return time.Time{}
		}
		now = now.In(zone)
	}
	day, years, days := now.Format("Jan 2"), 0, 1
	if m[1] != "" {
		day, years, days = m[1]+" "+m[2], 1, 0
	}
	at, err := time.ParseInLocation("2006 Jan 2 3:04pm", now.Format("2006 ")+day+" "+m[3]+cmp.Or(m[4], ":00")+strings.ToLower(m[5]), now.Location())
	if err != nil {
		return time.Time{}
	}
	if at = at.Add(time.Minute); !at.After(now) {
		return at.AddDate(years, 0, days)
	}
	return at
}

// number reads digits that a pattern has matched.
func number(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64) // too many make infinity
	return n
}
