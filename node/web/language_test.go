package web

import (
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
)

func TestTheCataloguesHaveTheSameKeysAndArguments(t *testing.T) {
	all, verbs := loadLanguages(), regexp.MustCompile(`%.`)
	en, zh := all[english].words, all[chinese].words
	for _, key := range slices.Concat(slices.Collect(maps.Keys(en)), slices.Collect(maps.Keys(zh))) {
		if en[key] == "" || zh[key] == "" || !slices.Equal(verbs.FindAllString(en[key], -1), verbs.FindAllString(zh[key], -1)) {
			t.Errorf("%s is %q in English and %q in Chinese", key, en[key], zh[key])
		}
	}
}

func TestEveryKeyInUseIsInTheCatalogue(t *testing.T) {
	words, uses := loadLanguages()[english].words, regexp.MustCompile(`[{( ]t "([^"]+)"`)
	names, _ := fs.Glob(files, "templates/*")
	seen := 0
	for _, name := range names {
		source, _ := files.ReadFile(name)
		for _, use := range uses.FindAllSubmatch(source, -1) {
			if seen++; words[string(use[1])] == "" {
				t.Errorf("%s uses %s, which has no text", name, use[1])
			}
		}
	}
	if seen == 0 {
		t.Error("found no keys in the templates")
	}
}

func TestTheSwitchOutranksTheBrowsersLanguages(t *testing.T) {
	for _, c := range []struct{ accept, cookie, want string }{
		{"", "", english},
		{"zh-CN,zh;q=0.9,en;q=0.8", "", chinese},
		{"fr, en;q=0.5, ZH-tw;q=0.8", "", chinese},
		{"en-GB,zh;q=0.9", "", english},
		{";;;", "", english},
		{"en", chinese, chinese},
		{"zh", english, english},
		{"zh", "klingon", chinese},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Accept-Language", c.accept)
		r.AddCookie(&http.Cookie{Name: languageCookie, Value: c.cookie})
		if got := chooseLanguage(r); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestInitials(t *testing.T) {
	for name, want := range map[string]string{
		"alder": "A", "test-runner-2": "TR", "代码 审查": "代", "élan vital": "ÉV", "api 审查": "A", "🚀 ship": "🚀", "<>": "?", "": "?",
	} {
		if got := initials(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
