package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// heartbeat lets the browser tell a quiet node from one that is frozen or cut off.
const heartbeat = 5 * time.Second

// events streams "change" whenever a view may be out of date, first as the stream opens. Changes
// are merged while the browser is behind.
func (s *site) events(w http.ResponseWriter, r *http.Request) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	changed := make(chan struct{}, 1)
	watching.Go(func() {
		defer stop()
		for _, err := range s.node.Events(ctx) {
			if err != nil {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	for {
		news := "change"
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(heartbeat):
			news = "alive"
		}
		if _, err := fmt.Fprintf(w, "data: %s\n\n", news); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}
