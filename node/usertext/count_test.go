package usertext

import "testing"

func TestACountIsReadAsPeopleWriteIt(t *testing.T) {
	for typed, want := range map[string]int64{"0": 0, "010": 10, "\u00a0200k": 200_000, "2M": 2_000_000, "1.5m": 1_500_000, "2,000,000": 2_000_000, "２Ｋ": 2000, "-1": -1} {
		if n, ok := Count(typed); !ok || n != want {
			t.Errorf("%q is %d, %v; want %d", typed, n, ok, want)
		}
	}
	for _, typed := range []string{"", "k", "1.5", "2.000", "1,5m", "1.2345k", "2g", "9999999999999999m"} {
		if n, ok := Count(typed); ok {
			t.Errorf("%q was taken for %d", typed, n)
		}
	}
}
