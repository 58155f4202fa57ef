package server

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/node/metrics"

	"github.com/go-json-experiment/json"
)

// Description is the OpenAPI file.
//
//go:embed openapi.yaml
var Description string

func nodeOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "status", Route: "GET /v1/status", Callers: Anyone, Does: "see the status", Doc: "Describe the node.",
			Answers: ok("The node. An agent also gets its own session, and doesn't get the warnings about rooms."),
		}, status).ifConfined(confinedStatus),

		declare(Spec{
			ID: "describe", Route: "GET /v1/openapi.yaml", Callers: Anyone, Does: "read the API's description",
			Doc: "Get the OpenAPI file.", Answers: ok("The file."), Media: []string{"application/yaml"},
		}, func(*call, none) (download, error) {
			return download{"application/yaml", func(w io.Writer) error { _, err := io.WriteString(w, Description); return err }}, nil
		}).evenIfConfined(),

		declare(Spec{
			ID: "events", Route: "GET /v1/events", Does: "follow every change on the node", Doc: "Follow changes as server-sent events.",
			Answers: ok("Each event's data is a Change. The stream opens with one for each topic, with an empty id."),
			Media:   []string{"text/event-stream"},
		}, streamEvents),

		declare(Spec{
			ID: "down", Route: "POST /v1/down", Does: "stop the node", Doc: "Stop the node.",
			Answers: noContent("The node has stopped, and another can start in its home."),
		}, down),

		declare(Spec{
			ID: "examine", Route: "POST /v1/checks", Does: "run the doctor", Answers: ok("Every check, passed or not."),
			Doc: "Try all that the node depends on. It calls each peer, and sends a short prompt through each engine that a session uses.",
		}, func(c *call, _ none) ([]api.Check, error) { return c.Doctor.Examine(c.ctx) }),

		declare(Spec{
			ID: "backup", Route: "GET /v1/backup", Does: "back up the node", Doc: "Stream a backup of the node, with its key.",
			Answers: ok("The file that `dshnode restore` reads. A failure part of the way breaks the connection."),
			Media:   []string{"application/octet-stream"},
		}, streamBackup),

		declare(Spec{
			ID: "metrics", Route: "GET /metrics", Does: "read the metrics", Doc: "Get the metrics, for Prometheus.",
			Answers: ok("The exposition format."), Media: []string{"text/plain"},
		}, streamMetrics),
	}
}

func status(c *call, _ none) (api.Status, error) {
	now := c.Status(c.who)
	if !c.who.IsAgent() {
		return now, nil
	}
	session, err := c.Bridge.Find(c.who.Session)
	now.Session = &session
	return now, err
}

func confinedStatus(c *call, in none) (api.Status, error) {
	now, err := status(c, in)
	now.Addrs, now.Warnings, now.Relay = []string{}, []string{}, nil
	now.Session.Parent, now.Session.Inbox, now.Session.SharesWith = "", 0, nil
	return now, err
}

type downOptions struct {
	Drain bool `query:"drain" doc:"Start no new turn, and wait for the running ones. If the caller goes, the node still drains."`
}

// down answers once the home is free. Its connection is all that is left of the node by then.
func down(c *call, in downOptions) (stream, error) {
	return func(w http.ResponseWriter) error {
		if in.Drain && c.server.life.Err() == nil {
			if _, err := c.Drain(); err != nil {
				return err
			}
			if <-c.ctx.Done(); c.server.life.Err() == nil {
				return c.ctx.Err()
			}
		}
		err := c.Down()
		go c.server.Close() // it waits for this answer
		if err != nil {
			return fmt.Errorf("the node has stopped, but not cleanly: %w", err)
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	}, nil
}

// streamEvents opens with one change for each topic, once it is watching: a reader who reads again
// on every change needs no other way to start, or to catch up after a break.
func streamEvents(c *call, _ none) (stream, error) {
	return func(w http.ResponseWriter) error {
		changes := api.AnyChange()
		watcher := c.Store.Watch(changes...)
		defer watcher.Close()
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		for c.request.Method != http.MethodHead && writeLines(w, "data: %s\n\n", changes...) == nil && watcher.Wait(c.ctx) == nil {
			changes = watcher.Take()
		}
		return nil
	}, nil
}

// writeLines sends values at once, each as JSON within a format.
func writeLines[T any](w http.ResponseWriter, format string, values ...T) error {
	for _, v := range values {
		data, err := json.Marshal(v)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, format, data); err != nil {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}

func streamBackup(c *call, _ none) (stream, error) {
	return func(w http.ResponseWriter) error {
		// The store can't close during a dump, so a caller that has stopped reading must not hold one up.
		defer context.AfterFunc(c.ctx, func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now()) })()
		return download{"application/octet-stream", func(body io.Writer) error {
			err := backup.Stream(body, c.Home, c.Store, c.Files, c.Weave.Self())
			if err != nil {
				c.Log.Error().Err(err).Msg("a backup was not finished")
			}
			return err
		}}.send(w, http.StatusOK)
	}, nil
}

func streamMetrics(c *call, _ none) (stream, error) {
	rooms, errRooms := c.Rooms.List(c.who)
	sessions, errSessions := c.Bridge.List(false)
	approvals, errApprovals := c.Approvals.List()
	state := metrics.State{Status: c.Status(c.who), Peers: c.Weave.Peers(), Rooms: rooms, Sessions: sessions, Approvals: approvals}
	return func(w http.ResponseWriter) error {
		c.Metrics.Handler(state).ServeHTTP(w, c.request)
		return nil
	}, errors.Join(errRooms, errSessions, errApprovals)
}
