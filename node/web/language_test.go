package web

import (
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/server"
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

func TestWhatTheNodeSaysIsReworded(t *testing.T) {
	all := loadLanguages()
	for said, want := range map[string][2]string{
		"a person cancelled the turn, which may have had effects; `dshnode session retry` on its node runs it again": {
			"a person cancelled the turn, which may have had effects", "用户取消了这个回合，可能已产生影响",
		},
		"waiting for the person at done to allow it to run a command: `dshnode approval allow a_1`": {
			"waiting for the person at done to allow it to run a command", "正在等待 done 上的用户允许它运行命令",
		},
		"the room's owner is away: birch is offline since 12:00 UTC": {
			"the room's owner is away: birch is offline since 12:00 UTC", "房主不在线：birch 自 12:00 UTC 起离线",
		},
		"100%s of something new; no reply": {"100%s of something new; no reply", "100%s of something new; 未回复"},
	} {
		if got := [2]string{all[english].said(said), all[chinese].said(said)}; got != want {
			t.Errorf("%q became %q", said, got)
		}
	}
}

func TestTheAuditTranslatesWhateverAManagerDoes(t *testing.T) {
	said := loadLanguages()[chinese].said
	for _, op := range server.Operations() {
		if op.RunsOnPeer() && said(op.Does) == op.Does {
			t.Errorf("%q has no translation", op.Does)
		}
	}
}

// A phrase that the code no longer says would leave the new wording untranslated, and nobody would notice.
func TestEveryPhraseIsStillSaid(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"../*.go", "../*/*.go", "../../[rbwe]*/*.go", "../../[rbwe]*/*/*.go"} {
		names, _ := filepath.Glob(pattern)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			source.Write(text)
		}
	}
	// Go's sources split a long sentence, and have verbs of their own.
	said := regexp.MustCompile(`"\s*\+\s*"`).ReplaceAllString(source.String(), "")
	for _, tag := range []string{english, chinese} {
		book := catalogue("said." + tag)
		for key, rewording := range book {
			for _, piece := range verb.Split(key, -1) {
				if piece = strings.Trim(piece, " ,:.`()"); !strings.Contains(said, piece) {
					t.Errorf("%s: nothing says %q, of %q", tag, piece, key)
				}
			}
			if sample := verb.ReplaceAllString(key, "1"); strings.Contains(newPhrasebook(map[string]string{key: rewording}).reword(sample), "%!") {
				t.Errorf("%s: %q doesn't fit %q", tag, rewording, key)
			}
		}
		said += fmt.Sprint(slices.Collect(maps.Values(book)))
	}
}

// html/template takes some data attributes for scripts, addresses or styles, and rewrites their values.
func TestNoDataAttributeIsTakenForAnotherKind(t *testing.T) {
	names, _ := fs.Glob(files, "templates/*")
	for _, name := range names {
		source, _ := files.ReadFile(name)
		for _, found := range regexp.MustCompile(` (data-[\w-]+)="[^"]*\{\{`).FindAllSubmatch(source, -1) {
			var out strings.Builder
			const value = "a:b c"
			if err := template.Must(template.New("").Parse(`<p `+string(found[1])+`="{{.}}">`)).Execute(&out, value); err != nil || !strings.Contains(out.String(), `"`+value+`"`) {
				t.Errorf("%s: %s becomes %s (%v)", name, found[1], &out, err)
			}
		}
	}
}
