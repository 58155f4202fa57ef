package main

import (
	"testing"
	"time"
)

func TestATimeCoversAllOfWhatItNames(t *testing.T) {
	for typed, want := range map[string]time.Duration{
		"2026-01-15": 24 * time.Hour, "2026-01-15 14:30": time.Minute, "2026-01-15t14:30:05": time.Second,
		"2026-01-15T14:30:05+02:00": time.Second, "2026-01-15T14:30:05.25Z": time.Nanosecond, "90m": 0, "7D": 0,
		"11:32": time.Minute, "9:05:07": time.Second,
	} {
		if start, end, err := parseTime("until", typed); err != nil || start.IsZero() || end.Sub(start) != want {
			t.Errorf("%q is from %v to %v, want %v long: %v", typed, start, end, want, err)
		}
	}
}
