package node

import (
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

// openPage lets a new browser in.
func openPage(t *testing.T, address api.PageAddress) {
	t.Helper()
	browser := http.Client{Jar: must.Get(cookiejar.New(nil))(t), Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := browser.Get(address.URL)
	must.OK(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("the page answered %s", resp.Status)
	}
}

func TestAHomeThatIsPutBackLetsNoBrowserIn(t *testing.T) {
	dir, copied := filepath.Join(t.TempDir(), "home"), filepath.Join(t.TempDir(), "copy")
	first := startWith(t, Options{Home: dir, Name: "alder", Listen: "127.0.0.1:0"})
	openPage(t, must.Get(first.door.NewAddress(""))(t))
	must.OK(t, first.Close())
	must.OK(t, os.CopyFS(copied, os.DirFS(dir)))
	must.OK(t, os.Chmod(filepath.Join(copied, "node.key"), 0o600))
	for home, want := range map[string]int{dir: 1, copied: 0} {
		n := startWith(t, Options{Home: home})
		if got := n.door.Browsers(); len(got) != want {
			t.Errorf("%s lets in %v", home, got)
		}
		must.OK(t, n.Close())
	}
}
