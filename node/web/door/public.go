package door

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

// public is served under the prefix with no cookie. The scripts are how a browser gets one, and a phone may fetch
// the icons for its home screen without.
//
//go:embed *.js *.png
var public embed.FS

// servePublic reports whether the request was for a public file.
func servePublic(w http.ResponseWriter, r *http.Request) bool {
	name, ok := strings.CutPrefix(r.URL.Path, "/door/")
	if info, err := fs.Stat(public, name); !ok || err != nil || info.IsDir() {
		return false
	}
	http.ServeFileFS(w, r, public, name)
	return true
}
