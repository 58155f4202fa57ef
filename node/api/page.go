package api

import "time"

// PageAddress lets the first browser that opens it into the node's page.
type PageAddress struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Browser is one that has been let into the node's page.
type Browser struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`   // its kind and its system, by its own word
	Origin     string    `json:"origin"` // the one of page.origins that it uses, or empty for loopback
	AdmittedAt time.Time `json:"admittedAt"`
	LastSeen   time.Time `json:"lastSeen"` // after a restart, it may be up to an hour early
}

// Names returns what a browser can be called by.
func (b Browser) Names() (id, name string) { return b.ID, b.Name }
