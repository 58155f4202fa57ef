package web

import (
	"net/http"

	"github.com/go-json-experiment/json"
)

const iconColour = "#5654d8"

// manifest lets a phone add the page to its home screen, under the node's name.
func (s *site) manifest(w http.ResponseWriter, r *http.Request) {
	self, err := s.node.Status(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	icon := func(side, purpose string) map[string]string {
		return map[string]string{"src": "door/icon-" + side + ".png", "sizes": side + "x" + side, "type": "image/png", "purpose": purpose}
	}
	w.Header().Set("Content-Type", "application/manifest+json")
	_ = json.MarshalWrite(w, map[string]any{ // it fails only if the browser has gone
		"name": self.Name + " · dshnode", "short_name": self.Name, "start_url": "./", "scope": "./", "display": "standalone",
		"theme_color": iconColour, "background_color": iconColour,
		"icons": []any{icon("192", "any"), icon("512", "any"), icon("512", "maskable")},
	}, json.Deterministic(true))
}
