package quota_test

import (
	"testing"
	"time"

	"dshnode/engine/quota"
)

func TestUntilReadsEveryWayOfStatingATime(t *testing.T) {
	now := time.Date(2026, 12, 30, 14, 0, 0, 0, time.UTC) // 1798639200
	for said, want := range map[string]time.Duration{
		`{"type":"usage_limit_reached","resets_at":1798642800}`: time.Hour,
		`{"X-RateLimit-Reset":"1798646400000"}`:                 2 * time.Hour,
		`Claude AI usage limit reached|1798642800`:              time.Hour,
		`{"resets_in_seconds":90}`:                              90 * time.Second,
		`{"retryDelay": "3600s"}`:                               time.Hour,
		`{"resetsAt":"2026-12-30T18:00:00.000+01:00"}`:          3 * time.Hour,
		"You will regain access on 2027-01-01 at 00:00 UTC.":    34 * time.Hour,
		"Please try again in 1h2m3.5s.":                         time.Hour + 123500*time.Millisecond,
		"Please try again in 20ms.":                             20 * time.Millisecond,
		"It will reset in 2 days 3 hours.":                      51 * time.Hour,
		"or try again at 3:45 PM.":                              106 * time.Minute,
		"or try again at Jan 2nd, 2027 2:00 PM.":                72*time.Hour + time.Minute,
		"You've hit your limit · resets 1pm (UTC)":              23*time.Hour + time.Minute,
		"resets Dec 31, 9am (America/New_York)":                 24*time.Hour + time.Minute,
		"resets 3pm (No/Where)":                                 0,
		`{"resets_at":1700000000}`:                              0,
		"try again in 99999999999999999999999 days":             0,
		"Try again later.":                                      0,
	} {
		if got := quota.Until(said, now); want == 0 && !got.IsZero() || want != 0 && got.Sub(now) != want {
			t.Errorf("%s: got %v, want it in %v", said, got, want)
		}
	}
}

func TestOnlyWhatWontPassSoonIsLasting(t *testing.T) {
	for said, want := range map[string]bool{
		"Insufficient Balance":                                 true,
		"You have exhausted your daily quota on this model.":   true,
		"Too Many Requests. Try again in 10 minutes.":          true,
		"Temporarily limiting requests (not your usage limit)": false,
		"Too Many Requests":                                    false,
		"You exceeded your current quota. Please retry in 9s.": false,
		"Quota exceeded for requests_per_minute_per_project":   false,
	} {
		if _, got := quota.Lasting(said); got != want {
			t.Errorf("%s: got %v", said, got)
		}
	}
}
