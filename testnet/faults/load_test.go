package faults_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet/faults"
	"dshnode/testnet/must"
)

const (
	sendersPerRoom = 2 // on each node
	mentionOneIn   = 10
	failOneIn      = 3   // of the posts with mentions that may
	filesOneIn     = 100 // and several times as often with mentions
	impatientOneIn = 20
	largeOneIn     = 500
	usualSize      = 256
	largeSize      = 100 << 10
	retryPause     = 25 * time.Millisecond
	followPause    = 50 * time.Millisecond
	readPause      = 200 * time.Millisecond
)

// load is the clients. Each node has senders for every room, a reader that looks at each room in turn,
// and a follower of its neighbour's room.
type load struct {
	t       *testing.T
	cluster cluster
	// One post with mentions in leadOneIn is a lead's. With 0, none is, no agent fails, and no post has files.
	leadOneIn int
	due       chan struct{} // each is one post, for whichever sender is free
	senders   sync.WaitGroup
	readers   sync.WaitGroup
	quiet     context.CancelFunc // ends the readers and followers

	mu        sync.Mutex
	posts     []faults.Post
	sightings map[faults.Sighting]bool
	followers []faults.Follower
}

func startLoad(t *testing.T, c cluster, seed uint64, leadOneIn int) *load {
	reading, quiet := context.WithCancel(t.Context())
	l := &load{
		t: t, cluster: c, leadOneIn: leadOneIn, due: make(chan struct{}), quiet: quiet,
		sightings: map[faults.Sighting]bool{}, followers: make([]faults.Follower, len(c)),
	}
	t.Cleanup(func() { l.senders.Wait(); l.readers.Wait() })
	var stream uint64
	for i, m := range c {
		l.followers[i] = faults.Follower{Node: m.Name, Room: c.after(i).room}
		l.readers.Go(func() { l.follow(reading, m, &l.followers[i]) })
		l.readers.Go(func() { l.read(reading, m) })
		for _, owner := range c {
			for n := range sendersPerRoom {
				stream++
				name, r := fmt.Sprintf("%s/%d to %s", m.Name, n, owner.Name), rand.New(rand.NewPCG(seed, stream))
				l.senders.Go(func() { l.send(name, m, owner.room, r) })
			}
		}
	}
	return l
}

// offer returns when n more posts have begun. The last of them are still in flight.
func (l *load) offer(n int) {
	for range n {
		select {
		case l.due <- struct{}{}:
		case <-time.After(stall):
			l.t.Fatalf("no sender has had an answer for %v", stall)
		}
	}
}

func (l *load) send(name string, m *member, room string, r *rand.Rand) {
	for n := 0; ; n++ {
		select {
		case <-l.t.Context().Done():
			return
		case _, more := <-l.due:
			if !more {
				return
			}
		}
		key, size, patience := fmt.Sprint(name, " #", n, " "), usualSize, stall
		if r.IntN(largeOneIn) == 0 {
			size = largeSize
		}
		if r.IntN(impatientOneIn) == 0 {
			patience = time.Duration(r.IntN(10_000)) * time.Microsecond
		}
		p := faults.Post{Sender: name, Node: m.Name, Key: key, Room: room, Text: key + strings.Repeat("x", size-len(key)), Sent: time.Now()}
		if r.IntN(mentionOneIn) == 0 {
			for _, i := range r.Perm(len(l.cluster))[:1+r.IntN(2)] {
				p.Mentions = append(p.Mentions, l.cluster[i].agent)
			}
			l.vary(&p, m, r)
		}
		var attached api.Attach
		if l.leadOneIn > 0 && r.IntN(filesOneIn) < 1+5*len(p.Mentions) {
			attached = l.attach(m, &p, r)
		}
		if err := l.post(m, &p, attached, patience); l.t.Context().Err() != nil {
			return
		} else if err != nil {
			l.t.Errorf("post %q: %s: %v", key, api.CodeOf(err), err)
			continue
		}
		l.mu.Lock()
		l.posts = append(l.posts, p)
		l.mu.Unlock()
	}
}

// vary makes some posts with mentions a lead's, and has some of those and as many of the person's fail.
func (l *load) vary(p *faults.Post, m *member, r *rand.Rand) {
	if l.leadOneIn == 0 || len(p.Text) > usualSize {
		return
	}
	lot := r.IntN(l.leadOneIn)
	if lot == 0 {
		p.Lead = m.lead
	}
	if p.Fails = lot <= 1 && r.IntN(failOneIn) == 0; p.Fails {
		p.Text += failWord
	}
}

// post sends p with one key until it is acknowledged. It gives the first attempt up after patience.
func (l *load) post(m *member, p *faults.Post, attached api.Attach, patience time.Duration) error {
	for ; ; p.Retries++ {
		ctx, cancel := context.WithTimeout(l.t.Context(), patience)
		m.posting.Add(1)
		answer, err := m.Client.Post(ctx, p.Room, api.Post{Text: p.Text, Key: p.Key, Mentions: p.Mentions, As: p.Lead, Attach: attached})
		m.posting.Add(-1)
		cancel()
		if !client.Passing(err) || l.t.Context().Err() != nil {
			p.ID, p.Seq, p.State = answer.ID, answer.Seq, answer.State
			return err
		}
		patience = stall
		time.Sleep(retryPause)
	}
}

// page is empty if the node could not answer.
func (l *load) page(ctx context.Context, m *member, room string, q api.Read) api.Page {
	page, err := m.Client.Read(ctx, room, q)
	if err != nil && ctx.Err() == nil && !client.Passing(err) {
		l.t.Errorf("read on %s: %s: %v", m.Name, api.CodeOf(err), err)
	}
	return page
}

// read notes what m shows on the newest page of each room in turn, from its cache or not.
func (l *load) read(ctx context.Context, m *member) {
	for i := 0; ctx.Err() == nil; i++ {
		page := l.page(ctx, m, l.cluster.after(i).room, api.Read{})
		l.mu.Lock()
		for _, message := range page.Messages {
			s := faults.Sighting{Node: m.Name, ID: message.ID, Seq: message.Seq, State: message.State}
			l.sightings[s] = true
			for _, d := range message.Deliveries {
				s.To, s.Delivery = d.To, d.State
				s.Replied = slices.ContainsFunc(page.Messages, func(r api.Message) bool {
					return r.ReplyTo == message.ID && r.Author.ID == d.To && r.Stall == nil && r.State == api.Committed
				})
				l.sightings[s] = true
			}
		}
		l.mu.Unlock()
		time.Sleep(readPause)
	}
}

// follow reads as `room tail` does, which a link answers from its cache where it can.
func (l *load) follow(ctx context.Context, m *member, f *faults.Follower) {
	for cursor := uint64(0); ctx.Err() == nil; time.Sleep(followPause) {
		page := l.page(ctx, m, f.Room, api.Read{After: &cursor, Limit: 500, Wait: 10 * time.Second})
		cursor = max(cursor, page.Cursor)
		l.mu.Lock()
		for _, message := range page.Messages {
			if message.State == api.Committed {
				f.IDs = append(f.IDs, message.ID)
			}
		}
		l.mu.Unlock()
	}
}

// behind reports whether some follower has yet to be given the last message of its room.
func (l *load) behind(timelines map[string][]api.Message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.followers, func(f faults.Follower) bool {
		timeline := timelines[f.Room]
		return len(timeline) > 0 && !slices.Contains(f.IDs, timeline[len(timeline)-1].ID)
	})
}

// finish lets the cluster settle, and returns the history without its faults.
func (l *load) finish() faults.History {
	close(l.due)
	answered := make(chan struct{})
	go func() { l.senders.Wait(); close(answered) }()
	select {
	case <-answered:
	case <-time.After(stall):
		l.t.Fatalf("a sender has had no answer for %v after the last fault", stall)
	}
	l.cluster.settle(l.t)
	h := l.cluster.gather(l.t)
	// If they never catch up, the checker names what they lack.
	for deadline := time.Now().Add(stall); l.behind(h.Timelines) && time.Now().Before(deadline); {
		time.Sleep(followPause)
	}
	l.quiet()
	l.readers.Wait()
	h.Posts, h.Sightings, h.Followers = l.posts, slices.Collect(maps.Keys(l.sightings)), l.followers
	l.gatherFiles(&h)
	clients := map[string]*client.Client{}
	for _, m := range l.cluster {
		clients[m.Name] = m.Client
	}
	must.OK(l.t, h.ReadInboxes(l.t.Context(), clients, stall))
	return h
}
