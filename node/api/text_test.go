package api

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTextAndKeysAreCheckedAtTheirLimits(t *testing.T) {
	for text, want := range map[string]Code{
		"x": "", "\x00\x1b\r\n": "", strings.Repeat("é", MaxText/2): "",
		"": Invalid, "caf\xe9": Invalid, "\xed\xa0\x80": Invalid, strings.Repeat("é", MaxText/2) + "x": Limit,
	} {
		if got := CodeOf(CheckText(text)); got != want {
			t.Errorf("text %.20q: %q, want %q", text, got, want)
		}
	}
	for key, want := range map[string]Code{"": "", strings.Repeat("k", MaxKey): "", strings.Repeat("k", MaxKey+1): Limit, "\xff": Invalid} {
		if got := CodeOf(CheckKey(key)); got != want {
			t.Errorf("key %.20q: %q, want %q", key, got, want)
		}
	}
}

func TestInertShowsWhatItEscaped(t *testing.T) {
	const want = `a\x1b]0;x\a\r\n\u009b\u202e 世'\`
	if got := Inert("a\x1b]0;x\a\r\n\u009B\u202E 世'\\"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzInert(f *testing.F) {
	f.Add("\x1b[2J\x9b\x7f\u2029")
	f.Add("plain 世界")
	f.Fuzz(func(t *testing.T, s string) {
		got := Inert(s)
		harmless := func(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, IsControl) }
		if !harmless(got) || harmless(s) && got != s {
			t.Errorf("Inert(%q) = %q", s, got)
		}
	})
}

func FuzzExcerpt(f *testing.F) {
	for n := range uint8(14) {
		f.Add("a世界😀é", n)
	}
	f.Fuzz(func(t *testing.T, s string, size uint8) {
		s, n := strings.ToValidUTF8(s, "?"), max(int(size), len("…"))
		got := Excerpt(s, n)
		start, marked := strings.CutSuffix(got, "…")
		if len(got) > n || !utf8.ValidString(got) || !strings.HasPrefix(s, start) || got != s && (!marked || len(s) <= n) {
			t.Errorf("Excerpt(%q, %d) = %q", s, n, got)
		}
	})
}

func TestIDs(t *testing.T) {
	id := RoomID.New()
	if !RoomID.Valid(id) || id == RoomID.New() {
		t.Errorf("%q is invalid, or came twice", id)
	}
	for _, bad := range []string{"", "r_", SessionID.New(), id + "a", id[:len(id)-1], strings.ToUpper(id), id[:8] + "\x00" + id[9:]} {
		if RoomID.Valid(bad) {
			t.Errorf("%q passed as a room's id", bad)
		}
	}
	// Stored messages are found again by this derivation, so it may never change.
	if got := MessageID.Derive("ab", "c"); got != "m_yfilknva25cq6xie" || got == MessageID.Derive("a", "bc") {
		t.Errorf("derived %q", got)
	}
}
