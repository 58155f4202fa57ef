package node

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

//go:embed openapi.yaml
var openAPI string

func (n *Node) getStatus(c *call) (any, error) { return n.callerStatus(c) }

func (n *Node) callerStatus(c *call) (api.Status, error) {
	status := n.statusFor(c.who)
	if !c.who.IsAgent() {
		return status, nil
	}
	session, err := n.bridge.Find(c.who.Session)
	status.Session = &session
	return status, err
}

func (*Node) describe(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, openAPI) // it fails only if the caller has gone
	return nil
}

// down answers once the home is free. Its connection is all that is left of the node by then.
func (n *Node) down(w http.ResponseWriter, _ *http.Request) error {
	err := n.release()
	go n.server.close() // it waits for this answer
	if err != nil {
		return fmt.Errorf("the node has stopped, but not cleanly: %w", err)
	}
	return respond(w, http.StatusNoContent, nil)
}

// streamEvents opens with one change for each topic, once it is watching: a reader who reads again
// on every change needs no other way to start, or to catch up after a break.
func (n *Node) streamEvents(w http.ResponseWriter, r *http.Request) error {
	changes := []api.Change{{Topic: api.TopicPeer}, {Topic: api.TopicRoom}, {Topic: api.TopicSession}, {Topic: api.TopicApproval}}
	watcher := n.store.Watch(changes...)
	defer watcher.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	for r.Method != http.MethodHead && writeEvents(w, changes) == nil && watcher.Wait(r.Context()) == nil {
		changes = watcher.Take()
	}
	return nil
}

func writeEvents(w http.ResponseWriter, changes []api.Change) error {
	for _, change := range changes {
		data, err := json.Marshal(change)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}
