package testnet_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet"
	"dshnode/testnet/faults"
	"dshnode/testnet/must"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the seed of the model test's first run")
	modelRuns  = flag.Uint64("model.runs", 2, "how many seeds the model test runs")
	modelSteps = flag.Int("model.steps", 120, "the steps in each run of the model test")
)

// A seed fixes the steps. It doesn't fix how they interleave with turns and polls, since no step
// waits for the work of the one before: faults are meant to land in the middle of it.
func TestModel(t *testing.T) {
	for i := range *modelRuns {
		seed := *modelSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			steps := slices.Concat(
				slices.Repeat([]func(){w.post}, 12), slices.Repeat([]func(){w.retry, w.mend}, 3),
				[]func(){w.remove, w.readmit, w.restart, w.stop, w.partition},
			)
			for range *modelSteps {
				pick(w.rand, steps)()
			}
			w.settle()
			if verdict := faults.Check(w.history()); len(verdict) > 0 {
				t.Errorf("found:\n%s", verdict)
			}
			if t.Failed() {
				t.Logf("the steps were:\n%s", w.trace)
			}
		})
	}
}

// world is an owner, two links and the history of what was done to them.
type world struct {
	t      *testing.T
	rand   *rand.Rand
	hosts  []host // the owner is first
	agents []agent
	room   string
	down   map[string]bool
	sent   int
	trace  []byte

	posts    []*attempt // in the order in which they were first sent
	stops    []faults.Fault
	refusals map[string]bool // the ids that their senders' nodes show as refused
	removed  map[string]bool // the sessions that were ever removed
	timeline []api.Message   // the owner's, once it has settled
}

// attempt is one post and the best answer that its sender has had.
type attempt struct {
	sender  string
	post    api.Post // its text is unique, and it mentions by id
	sent    time.Time
	answer  api.Message
	retries int
}

func newWorld(t *testing.T, seed uint64) *world {
	const config = "room: {cacheSize: 8}\nbridge: {dedupeCapacity: 2, recentMessages: 2}"
	specs := testnet.Named("alder", "birch", "cedar")
	for i := range specs {
		specs[i].Config = config
	}
	alder, birch, cedar, room := star(t, specs...)
	w := &world{
		refusals: map[string]bool{}, removed: map[string]bool{},
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), hosts: []host{alder, birch, cedar}, room: room, down: map[string]bool{},
	}
	// Only the first three are ever removed, so the others are held to the strictest rules.
	for i, h := range slices.Concat(w.hosts, w.hosts) {
		w.agents = append(w.agents, h.newAgent(fmt.Sprint(h.Name, i), "cat").joins(alder, room))
	}
	for _, h := range w.hosts {
		h.awaitRoom(room, func(r api.Room) bool { return len(r.Members) == len(w.hosts)+len(w.agents) })
	}
	return w
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (w *world) note(format string, args ...any) {
	w.trace = append(fmt.Appendf(w.trace, format, args...), '\n')
}

// awake picks a host, and starts it if it is down.
func (w *world) awake(among []host) host {
	h := pick(w.rand, among)
	w.start(h)
	return h
}

func (w *world) start(h host) {
	if w.down[h.Name] {
		w.note("start %s", h.Name)
		h.start()
		w.down[h.Name] = false
	}
}

// refusable reports whether the owner may have had a reason to refuse p.
func (w *world) refusable(p api.Post) bool {
	return slices.ContainsFunc(p.Mentions, func(id string) bool { return w.removed[id] })
}

func (w *world) post() {
	h := pick(w.rand, w.hosts)
	w.sent++
	p := api.Post{Text: fmt.Sprint(h.Name, " ", w.sent), Key: fmt.Sprint(w.sent)}
	for _, i := range w.rand.Perm(len(w.agents))[:w.rand.IntN(3)] {
		p.Mentions = append(p.Mentions, w.agents[i].ID)
	}
	impatience := time.Duration(w.rand.IntN(20_000)) * time.Microsecond
	if w.down[h.Name] {
		return
	}
	refusable, sent := w.refusable(p), time.Now()
	if impatience < 4*time.Millisecond && !refusable {
		ctx, cancel := context.WithTimeout(h.ctx, impatience)
		_, _ = h.Client.Post(ctx, w.room, p) // the client gives up, and sends it again
		cancel()
	}
	m, err := h.Client.Post(h.ctx, w.room, p)
	w.note("post %q to %v: %s %s %v", p.Text, p.Mentions, m.ID, m.State, err)
	switch {
	case err == nil:
		w.posts = append(w.posts, &attempt{sender: h.Name, post: p, sent: sent, answer: m})
	case !refusable || api.CodeOf(err) != api.NotFound:
		w.t.Errorf("post %q: %v", p.Text, err)
	}
}

func (w *world) retry() {
	back := w.rand.IntN(10)
	if back >= len(w.posts) {
		return
	}
	a := w.posts[len(w.posts)-1-back]
	h := w.hosts[slices.IndexFunc(w.hosts, func(h host) bool { return h.Name == a.sender })]
	if w.down[h.Name] {
		return
	}
	m, err := h.Client.Post(h.ctx, w.room, a.post)
	w.note("retry %q: %s %v", a.post.Text, m.State, err)
	a.retries++
	switch {
	case err != nil && w.refusable(a.post) && a.answer.State != api.Committed && api.Final(err):
		w.refusals[a.answer.ID] = true
	case api.CodeOf(err) == api.NotFound && w.refusable(a.post) && h.ID != w.hosts[0].ID:
		// With its owner away, a link can't tell the repeat of a post that its cache lacks from a new one.
	case err != nil || m.ID != a.answer.ID:
		w.t.Errorf("retry %q, which was %s: %s, %v", a.post.Text, a.answer.State, m.ID, err)
	case a.answer.State != api.Committed:
		a.answer = m
		delete(w.refusals, m.ID)
	case m.State == api.Refused || m.State == api.Committed && m.Seq != a.answer.Seq:
		w.t.Errorf("retry %q: was committed at %d, and is %s at %d", a.post.Text, a.answer.Seq, m.State, m.Seq)
	}
}

func (w *world) remove() {
	a, owner := pick(w.rand, w.agents[:3]), w.awake(w.hosts[:1])
	w.removed[a.ID] = true
	_, err := owner.Client.RemoveMember(owner.ctx, w.room, a.ID)
	w.note("remove %s: %v", a.ID, err)
	refused(w.t, "", api.NotFound)(nil, err)
}

func (w *world) readmit() {
	a, owner := pick(w.rand, w.agents[:3]), w.awake(w.hosts[:1])
	_, err := owner.Client.Invite(owner.ctx, w.room, a.invitationFrom(owner))
	w.note("invite %s: %v", a.ID, err)
	refused(w.t, "", api.Conflict, api.Unreachable, api.Unanswered)(nil, err)
}

func (w *world) halt(h host) {
	w.note("stop %s", h.Name)
	aimed := time.Now()
	h.stop()
	w.down[h.Name] = true
	w.stops = append(w.stops, faults.Fault{Kind: faults.Stop, Node: h.Name, Aimed: aimed, Landed: time.Now()})
}

func (w *world) stop() { w.halt(pick(w.rand, w.hosts)) }

func (w *world) restart() {
	h := pick(w.rand, w.hosts)
	w.halt(h)
	w.start(h)
}

func (w *world) partition() {
	link := pick(w.rand, w.hosts[1:])
	w.note("partition %s", link.Name)
	link.Partition(w.hosts[0].Node)
}

func (w *world) mend() {
	h := w.awake(w.hosts)
	w.note("heal %s", h.Name)
	h.Heal(w.hosts[0].Node)
}

// settle ends every fault, waits for the work in hand, and gathers the evidence.
func (w *world) settle() {
	owner := w.hosts[0]
	for _, h := range w.hosts {
		w.start(h)
		h.Heal(owner.Node)
	}
	flush := func() {
		for _, h := range w.hosts {
			h.awaitRoom(w.room, func(r api.Room) bool { return r.State == api.Online && r.Queued == 0 })
		}
	}
	flush()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if all, _ := owner.read(w.room); !slices.ContainsFunc(all, isOpen) {
			break // or else the checker names those that never ended
		}
	}
	flush() // the last replies

	w.timeline, _ = owner.read(w.room)
	for _, link := range w.hosts[1:] {
		var committed []api.Message
		eventually(w.t, func() error { all, stale := link.read(w.room); committed = all; return unless(!stale, "stale") })
		committed = slices.DeleteFunc(committed, func(m api.Message) bool {
			w.refusals[m.ID] = w.refusals[m.ID] || m.State == api.Refused
			return m.State == api.Refused
		})
		equal(w.t, link.Name+"'s timeline", texts(committed), texts(w.timeline)...)
	}
}

func (w *world) history() faults.History {
	h := faults.History{Faults: w.stops, Timelines: map[string][]api.Message{w.room: w.timeline}, Sessions: map[string]faults.Session{}}
	for _, a := range w.posts {
		h.Posts = append(h.Posts, faults.Post{
			Sender: a.sender, Node: a.sender, Room: w.room, Text: a.post.Text, Mentions: a.post.Mentions, Sent: a.sent, Retries: a.retries,
			ID: a.answer.ID, Seq: a.answer.Seq, State: a.answer.State,
		})
		if w.refusals[a.answer.ID] {
			h.Sightings = append(h.Sightings, faults.Sighting{Node: a.sender, ID: a.answer.ID, State: api.Refused})
		}
	}
	for _, a := range w.agents {
		h.Sessions[a.ID] = faults.Session{Node: a.host.Name, Turns: a.turns(), Removed: w.removed[a.ID]}
	}
	nodes := map[string]*client.Client{}
	for _, host := range w.hosts {
		nodes[host.Name] = host.Client
	}
	must.OK(w.t, h.ReadInboxes(w.t.Context(), nodes, patience))
	return h
}

func isOpen(m api.Message) bool {
	return slices.ContainsFunc(m.Deliveries, func(d api.Delivery) bool { return d.State.Open() })
}
