package naming

import (
	"fmt"
	"strings"
	"testing"

	"dshnode/node/api"
)

func TestAPrefixIsNeverAGuess(t *testing.T) {
	const node = "12D3KooWQYhTNQdmr3ArTeUHRYzFg94BKyTkoWBDWez9kSCVe2Xo"
	items := []api.Peer{
		{ID: "s_abcdaaaaaaaaaaaa", Name: "one"}, {ID: "s_abceaaaaaaaaaaaa", Name: "two"},
		{ID: "s_zzzzaaaaaaaaaaaa", Name: "s_abce"}, {ID: node, Name: "birch"},
	}
	for ref, want := range map[string]string{
		"s_abcd": "one", "\u00a0S_ABCD\r\n": "one", "s_abcea": "two", "s_z": "s_abce", node[:9]: "birch",
		"s_abce": "s_abce", // a name wins
		"s_abc":  "ambiguous",
		"":       "not_found", "s": "not_found", "s_": "not_found", "abcd": "not_found", "r_abcd": "not_found",
		"12": "not_found", node[:8]: "not_found", strings.ToLower(node[:12]): "not_found",
	} {
		got, err := Match(items, ref, "thing", "look")
		if got.Name+string(api.CodeOf(err)) != want {
			t.Errorf("%q found %q, %v; want %s", ref, got.Name, err, want)
		}
		if want == "ambiguous" && !strings.HasSuffix(err.Error(), "s_abcdaaaaaaaaaaaa (one), s_abceaaaaaaaaaaaa (two)") {
			t.Errorf("the candidates are missing from %q", err)
		}
	}
}

func TestAnAmbiguousPrefixReadsOnlyWhatItLists(t *testing.T) {
	read := 0
	endless := func(yield func(string) bool) {
		for yield(fmt.Sprint("m_a", read)) {
			read++
		}
	}
	if _, err := CompleteID(endless, "m_a", "message", nil); read != maxCandidates || !strings.HasSuffix(err.Error(), "m_a9, and more") {
		t.Errorf("after %d: %v", read, err)
	}
}
