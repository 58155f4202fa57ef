// Package metrics counts what a node does, and shows that and its state to Prometheus.
package metrics

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"dshnode/node/api"
)

// Counters is what a node counts as it goes. Whatever can be read from the node's state is read
// only when it is scraped. No label ever holds a name, an id or text.
type Counters struct {
	registry *prometheus.Registry
	tallies  map[tally]prometheus.Counter // never written after New
	commits  prometheus.Counter
	updates  prometheus.Counter
	syncTime prometheus.Histogram
}

type tally struct {
	what  api.Tally
	label string
}

// New returns counters that are all at zero.
func New() *Counters {
	m := &Counters{registry: prometheus.NewRegistry(), tallies: map[tally]prometheus.Counter{}}
	in := promauto.With(m.registry)
	// Every series exists from the start, so that rate() sees its first event.
	count := func(what api.Tally, name, help, by string, labels []string) {
		family := in.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{by})
		for _, label := range labels {
			m.tallies[tally{what, label}] = family.WithLabelValues(label)
		}
	}
	count(api.TallyPost, "dshnode_posts_total", "Messages added to rooms that this node owns or follows.",
		"role", words(api.Owner, api.Link))
	count(api.TallyDelivery, "dshnode_deliveries_total", "Times that a delivery to this node, or a direct send from it, entered a state.",
		"state", words(api.Pending, api.Held, api.Delivered, api.Running, api.Done, api.Failed, api.Handed, api.Interrupted,
			api.Rejected, api.Expired, api.Dropped))
	count(api.TallyTurn, "dshnode_turns_total", "Turns that have ended.",
		"state", words(api.Done, api.Failed, api.Handed, api.Interrupted))
	m.commits = in.NewCounter(prometheus.CounterOpts{Name: "dshnode_store_commits_total", Help: "Commits synced to disk."})
	m.updates = in.NewCounter(prometheus.CounterOpts{Name: "dshnode_store_updates_total", Help: "Updates that those commits held."})
	m.syncTime = in.NewHistogram(prometheus.HistogramOpts{
		Name: "dshnode_store_sync_seconds", Help: "Time to write and sync one commit.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 2, 16),
	})
	return m
}

func words[S ~string](values ...S) (list []string) {
	for _, v := range values {
		list = append(list, string(v))
	}
	return list
}

// Count implements store.Meter.
func (m *Counters) Count(what api.Tally, label string) {
	if counter, ok := m.tallies[tally{what, label}]; ok {
		counter.Inc()
	}
}

// Synced implements store.Meter.
func (m *Counters) Synced(updates int, took time.Duration) {
	m.commits.Inc()
	m.updates.Add(float64(updates))
	m.syncTime.Observe(took.Seconds())
}

// State is a node as it is at one scrape.
type State struct {
	Status    api.Status
	Peers     []api.Peer
	Rooms     []api.Room
	Sessions  []api.Session
	Approvals []api.Approval
}

// Handler serves the counters, and the gauges of a state.
func (m *Counters) Handler(s State) http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, s.gauges()}, promhttp.HandlerOpts{DisableCompression: true})
}

func (s State) gauges() *prometheus.Registry {
	now := prometheus.NewRegistry()
	now.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, by ...string) *prometheus.GaugeVec {
		return promauto.With(now).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, by)
	}
	gaugeOver := func(name, help, by string, labels []string) *prometheus.GaugeVec {
		family := gauge(name, help, by)
		for _, label := range labels {
			family.WithLabelValues(label)
		}
		return family
	}

	gauge("dshnode_build_info", "Always 1.", "version").WithLabelValues(s.Status.Version).Set(1)
	gauge("dshnode_warnings", "Warnings that status shows.").WithLabelValues().Set(float64(len(s.Status.Warnings)))

	const noPath = "none"
	peers := gauge("dshnode_peers", "Paired nodes.", "state", "via")
	for _, via := range []string{"quic", "tcp", "relay"} {
		peers.WithLabelValues(string(api.Online), via)
	}
	for _, state := range words(api.Connecting, api.Offline, api.PeerIncompatible) {
		peers.WithLabelValues(state, noPath)
	}
	for _, p := range s.Peers {
		peers.WithLabelValues(string(p.State), cmp.Or(p.Via, noPath)).Inc()
	}

	byRole := gaugeOver("dshnode_rooms", "Rooms that this node owns or follows.", "role", words(api.Owner, api.Link))
	outbox := gauge("dshnode_outbox_posts", "Posts that wait for a room's owner.").WithLabelValues()
	for _, r := range s.Rooms {
		byRole.WithLabelValues(string(r.Role)).Inc()
		outbox.Add(float64(r.Queued))
	}

	byState := gaugeOver("dshnode_sessions", "Sessions that are not archived.", "state",
		words(api.SessionIdle, api.SessionRunning, api.SessionWaking, api.SessionOffline, api.SessionPaused, api.SessionClosed))
	inbox := gauge("dshnode_inbox_messages", "Messages that wait in sessions' inboxes.").WithLabelValues()
	for _, session := range s.Sessions {
		byState.WithLabelValues(string(session.State)).Inc()
		inbox.Add(float64(session.Inbox))
	}

	byKind := gaugeOver("dshnode_approvals_open", "Approvals that wait for this node's person.", "kind",
		words(api.ApprovalKinds()...))
	for _, a := range s.Approvals {
		byKind.WithLabelValues(string(a.Kind)).Inc()
	}
	return now
}
