// Package guard decides what an agent may do. One that was woken from a shared room, or directly by a peer
// without the grant wake, is confined to that room or that sender, and one that works for a guest to that guest's thread.
// Its other reads are refused, and its
// other writes are held for the node's person, and done once if they allow it. So is any agent's
// write that would give files to a node without that grant.
//
// No answer to a confined agent may depend on anything outside its confinement. So a name or a prefix is only ever
// compared with the one room or sender, and is never looked up: a lookup's error tells what else exists.
// InOwnRoom has the one exception, for a room that has been renamed.
package guard

import (
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/attach"
	"dshnode/node/files"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/workers"
	"dshnode/room"
	"dshnode/weave"
)

// Config is what a guard needs.
type Config struct {
	Store     *store.Store
	Approvals *approval.Book
	Rooms     *room.Rooms
	Bridge    *bridge.Bridge
	Weave     *weave.Weave
	Workers   *workers.Workers
	Files     *files.Store
	Reader    *attach.Reader
	HoldFor   time.Duration // how long a write waits for its answer
	Log       zerolog.Logger
}

// Guard keeps a node's agents within their bounds.
type Guard struct{ cfg Config }

// New returns a guard that hears how its approvals end. Run it to have the allowed writes done.
func New(cfg Config) *Guard {
	g := &Guard{cfg}
	cfg.Approvals.Handle(heldHandler, g.heldAnswered)
	return g
}

// Agent is a session that is making a request, with the bounds that it has now.
type Agent struct {
	Session string
	Within  api.Confinement
	guard   *Guard
}

// Agent returns the bounds of a session.
func (g *Guard) Agent(session string) (Agent, error) {
	within, err := g.cfg.Bridge.Confinement(session)
	return Agent{session, within, g}, err
}

// Confined reports whether it reaches only one room or sender, or none.
func (a Agent) Confined() bool { return a.Within != api.Confinement{} }

// Refuse returns the error for something that its confinement rules out. does completes "may not".
func (a Agent) Refuse(does string) error {
	return api.Errorf(api.Forbidden, "this session may not %s now: %s. Work with what you have, or ask there%s", does, a.why(), a.wayOut())
}

// wayOut asks the person to end the confinement, if nothing else would, and returns a sentence that says so.
func (a Agent) wayOut() string {
	id, err := a.guard.cfg.Bridge.Attached.AskToUnconfine(a.Session)
	if err != nil {
		a.guard.cfg.Log.Error().Err(err).Str("session", a.Session).Msg("could not ask to end a confinement")
	}
	if err != nil || id == "" {
		return ""
	}
	return ". If this is for your user, tell them that `dshnode approval allow " + id + "`, in another terminal, ends the confinement"
}

func (a Agent) why() string {
	if a.Within.Several {
		return "it has had mail from several shared rooms or peers since its user last took it back, and reaches none of them"
	}
	if a.Within.Threads != "" && a.Within.Sender != nil {
		return "it carries on work that a guest began, and reaches only its sender"
	}
	if a.Within.Threads != "" {
		return "it works for a guest, and reaches only the thread of that post (" + a.Within.Threads.Newest() + ") in its room (" + a.Within.Room + ")"
	}
	if a.Within.Sender != nil {
		return "it was woken by a node without the grant wake, and reaches only that sender"
	}
	return "it was woken from a room that is or was shared with other people's nodes, and reaches only that room (" + a.Within.Room + ")"
}

// means reports whether ref is this id, a prefix of it or this name.
func means(ref, id, name string) bool {
	return usertext.Fold(ref) == usertext.Fold(id) || usertext.Fold(ref) == usertext.Fold(name) || naming.Shortens(ref, id)
}

// InOwnRoom reports whether ref names the room that it is confined to. If so, it replaces ref with the id,
// so that a rename can't lead the request elsewhere.
func (a Agent) InOwnRoom(ref *string) bool {
	if a.Within.Room == "" {
		return false
	}
	own, err := a.guard.cfg.Rooms.Show(api.Caller{}, a.Within.Room)
	if err != nil || own.ID != a.Within.Room || !means(*ref, own.ID, own.Name) {
		return false
	}
	// The one lookup: its owner must not catch what is meant for another room by taking that one's name.
	if len(own.FormerNames) > 0 && usertext.Fold(*ref) == usertext.Fold(own.Name) {
		if meant, _ := a.guard.cfg.Rooms.Show(api.Caller{}, *ref); meant.ID != own.ID {
			return false
		}
	}
	*ref = own.ID
	return true
}

// ToOwnSender is InOwnRoom for a direct message to whoever woke it. That is on this node only if it passed on a guest's work.
func (a Agent) ToOwnSender(s *api.Send) bool {
	to := a.Within.Sender
	if to == nil || !means(s.To, to.ID, to.Alias) || (s.Peer == "") != (to.Node.ID == a.guard.cfg.Weave.Self().ID) {
		return false
	}
	if s.Peer != "" {
		peer, _ := a.guard.cfg.Weave.Peer(to.Node.ID)
		if !means(s.Peer, to.Node.ID, to.Node.Name) && !means(s.Peer, peer.ID, peer.Name) {
			return false
		}
		s.Peer = to.Node.ID
	}
	s.To, s.Mode = to.ID, api.LookupID
	return true
}

// InvitesItself is InOwnRoom for an invitation that names nobody but the agent.
func (a Agent) InvitesItself(i *api.Invitation) bool {
	self, err := a.guard.cfg.Bridge.Find(a.Session)
	if i.Peer != "" || err != nil || !means(i.Session, self.ID, self.Title) {
		return false
	}
	i.Session = self.ID
	return true
}
