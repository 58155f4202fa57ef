package browser

import (
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func site(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `<!doctype html><p>%s</p><input><button onclick="this.textContent = this.previousSibling.value">copy</button>`,
			r.Header.Get("Accept-Language"))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEveryKindOfFaultIsSeen(t *testing.T) {
	other := site(t)
	tab := Start(t).Open(t, site(t))
	for want, script := range map[string]string{
		"console.error: \"logged": `console.error("logged")`,
		"uncaught: Error: thrown": `await new Promise(done => setTimeout(() => { setTimeout(done); throw new Error("thrown"); }))`,
		"404":                     `await (await fetch("missing")).text()`,
		"another host":            `await fetch("` + other + `", {mode: "no-cors"})`,
	} {
		Eval[bool](tab, "(async () => { "+script+"; return true; })()")
		for tries := 0; !strings.Contains(strings.Join(tab.faults(), "\n"), want); tries++ {
			if tries == 1000 {
				t.Fatalf("%q is not among %q", want, tab.faults())
			}
			Eval[float64](tab, "new Promise(requestAnimationFrame)")
		}
		tab.Expect(want)
	}
}

func TestTypingClickingAndLooks(t *testing.T) {
	tab, file := Start(t).Open(t, site(t)), filepath.Join(t.TempDir(), "shot.png")
	tab.Type("input", "abx\b")
	tab.Paste("文")
	tab.Click("button", "copy")
	tab.See("button", "ab文")
	tab.Gone("button", "copy")

	tab.Screenshot(file, Look{Dark: true, Language: "zh-CN", Width: 390})
	tab.See("p", "zh-CN")
	tab.Until(`matchMedia(%s).matches`, "(prefers-color-scheme: dark)")
	f, err := os.Open(file)
	tab.check("open the screenshot", err)
	defer f.Close()
	if size, err := png.DecodeConfig(f); err != nil || size.Width != 390 {
		t.Errorf("the screenshot is %+v (%v)", size, err)
	}
}
