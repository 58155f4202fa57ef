package faults_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/faults"
	"dshnode/testnet/lab"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/procs"
	"dshnode/testnet/rig"
)

// stall is how long a mended cluster may make no progress before it is judged as it stands.
const stall = 90 * time.Second

func TestMain(m *testing.M) {
	rig.Isolate()
	m.Run()
}

// member is a node that owns one room, and has one agent and one lead in every room. So any fault hits an owner,
// a link and a session at once.
type member struct {
	*lab.Node
	room, agent, lead string        // ids
	model             *model.Server // the lead's
	workspace         string
	posting           atomic.Int32 // posts that it has been sent and has not answered
	startTook         time.Duration
}

type cluster []*member

// agent leaves evidence of each turn that doesn't depend on the node, and lasts long enough to be hit.
const agent = `echo "$DSHNODE_MESSAGE_ID" >>turns; sleep 0.02; ` +
	`[ -z "$DSHNODE_FILES" ] || sha256sum "$DSHNODE_FILES"/* | sed "s/^/$DSHNODE_MESSAGE_ID /" >>files; ` +
	`text=$(cat); case $text in *` + failWord + `*) exit 1; esac; printf %s "$text"`

// failWord in a post makes the agent fail.
const failWord = "break"

// after returns the member that follows the ith, in a ring.
func (c cluster) after(i int) *member { return c[(i+1)%len(c)] }

func newCluster(t *testing.T) (c cluster) {
	network := lab.New(t).Network(lab.Public)
	for _, name := range []string{"alder", "birch", "cedar", "dogwood", "elm"} {
		workspace, host := t.TempDir(), network.Host(name)
		server, config := startModel(t, host)
		began := time.Now()
		m := &member{Node: host.Up(config), workspace: workspace, model: server}
		m.startTook = time.Since(began)
		m.Run("session", "new", name+"-agent", "--reply", "--dir", m.workspace, "--", "sh", "-c", agent)
		room, err := m.Client.CreateRoom(t.Context(), name)
		must.OK(t, err)
		seated, err := m.Client.Invite(t.Context(), room.ID, api.Invitation{Session: name + "-agent"})
		must.OK(t, err)
		m.room, m.agent = room.ID, seated.ID
		m.lead = must.Get(m.Client.NewSession(t.Context(), api.NewSession{Title: name + "-lead", Workspace: workspace}))(t).ID
		must.Get(m.Client.Invite(t.Context(), room.ID, api.Invitation{Session: m.lead}))(t)
		for _, earlier := range c {
			earlier.Pair(m)
		}
		c = append(c, m)
	}
	for _, owner := range c {
		for _, guest := range c {
			if guest != owner {
				owner.AwaitPeer(guest, api.Online, "")
				for _, session := range []string{guest.agent, guest.lead} {
					must.Get(owner.Client.Invite(t.Context(), owner.room, api.Invitation{Session: session, Peer: guest.ID}))(t)
				}
			}
		}
	}
	procs.Await(t, func() error { _, err := c.queued(t); return err })
	return c
}

// queued counts the posts in all outboxes, and fails unless each node follows each whole room.
func (c cluster) queued(t *testing.T) (posts int, err error) {
	for _, m := range c {
		for _, owner := range c {
			r, failure := m.Client.Room(t.Context(), owner.room)
			if failure == nil && (r.State != api.Online || len(r.Members) != 3*len(c)) {
				failure = fmt.Errorf("%s shows the room of %s as %s (%s), with %d members", m.Name, owner.Name, r.State, r.Detail, len(r.Members))
			}
			posts, err = posts+r.Queued, errors.Join(err, failure)
		}
	}
	return posts, err
}

func open(m api.Message) bool {
	return slices.ContainsFunc(m.Deliveries, func(d api.Delivery) bool { return d.State.Open() })
}

// extend reads m's room on from the first message that had an open delivery.
func (m *member) extend(t *testing.T, timeline []api.Message) []api.Message {
	if i := slices.IndexFunc(timeline, open); i >= 0 {
		timeline = timeline[:i]
	}
	page := api.Page{More: true}
	if len(timeline) > 0 {
		page.Cursor = timeline[len(timeline)-1].Seq
	}
	for page.More {
		var err error
		page, err = m.Client.Read(t.Context(), m.room, api.Read{After: new(page.Cursor), Limit: 200})
		must.OK(t, err)
		timeline = append(timeline, page.Messages...)
	}
	return timeline
}

// settle waits until no post is queued and no delivery is open, or until that has stalled.
func (c cluster) settle(t *testing.T) {
	timelines := make([][]api.Message, len(c))
	for last, moved := -1, time.Now(); ; time.Sleep(250 * time.Millisecond) {
		left, err := c.queued(t)
		for i, m := range c {
			timelines[i] = m.extend(t, timelines[i])
			for _, message := range timelines[i] {
				if open(message) {
					left++
				}
			}
		}
		switch {
		case left == 0 && err == nil:
			return
		case left != last:
			last, moved = left, time.Now()
		case time.Since(moved) > stall:
			t.Errorf("%d messages have been unsettled for %v: %v", left, stall, err)
			return
		}
	}
}

// gather collects the evidence. It reads each room afresh, so a state that changed after it had ended
// is not missed.
func (c cluster) gather(t *testing.T) faults.History {
	h := faults.History{Timelines: map[string][]api.Message{}, Sessions: map[string]faults.Session{}}
	for _, m := range c {
		turns, err := os.ReadFile(filepath.Join(m.workspace, "turns"))
		if !errors.Is(err, fs.ErrNotExist) {
			must.OK(t, err)
		}
		h.Timelines[m.room] = m.extend(t, nil)
		h.Sessions[m.agent] = faults.Session{Node: m.Name, Turns: strings.Fields(string(turns))}
		h.Sessions[m.lead] = faults.Session{Node: m.Name, Lead: true}
		h.Heard = append(h.Heard, m.heard()...)
	}
	return h
}
