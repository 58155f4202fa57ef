package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/workers"
)

// pin replaces the names in w with ids, so that what is done is what the person was shown whatever
// is renamed meanwhile, and returns what to show. An error says why w can't be done.
func (g *Guard) pin(ctx context.Context, who api.Caller, w *Write) (string, error) {
	switch {
	case w.Create != nil:
		room, err := g.cfg.Rooms.Show(api.Caller{}, w.Create.Name)
		if err == nil && room.State != api.RoomRevoked && usertext.Fold(room.Name) == usertext.Fold(w.Create.Name) {
			return "", api.Errorf(api.Conflict, "there is already a room named %q", room.Name)
		}
		return fmt.Sprintf("It would create the room %q, and join it.", w.Create.Name), nil
	case w.Send != nil:
		return g.pinSend(ctx, w.Send)
	case w.Invite != nil:
		return g.pinInvite(ctx, who, w)
	case w.Start != nil:
		plan, detail, err := g.cfg.Workers.Plan(ctx, who.Session, w.Start.Asked)
		w.Start = &Start{Plan: plan}
		return detail, err
	case w.Stop != nil:
		return g.pinStop(who, w.Stop)
	}
	room, err := g.cfg.Rooms.Show(who, w.Room)
	if err != nil {
		return "", err
	}
	w.Room = room.ID
	if t := w.Step; t != nil {
		t.Key = cmp.Or(t.Key, rand.Text())
		if t.Task, err = g.cfg.Rooms.TaskID(ctx, who, room.ID, t.Task); err != nil {
			return "", err
		}
		how := ""
		if t.Task != "" {
			how += fmt.Sprintf(" of the task %q", t.Task)
		}
		if t.To != "" {
			how += fmt.Sprintf(", to %q,", t.To)
		}
		return fmt.Sprintf("It would take the step %q%s in %s:\n%s", t.Action, how, roomLabel(room), t.Text), nil
	}
	if w.Post != nil {
		w.Post.Key = cmp.Or(w.Post.Key, rand.Text())
		if w.Post.ReplyTo == api.ReplyToWake {
			w.Post.ReplyTo, err = g.wakeIn(room.ID, who.Session)
		} else {
			w.Post.ReplyTo, err = g.cfg.Rooms.MessageID(ctx, who, room.ID, w.Post.ReplyTo)
		}
		if err != nil {
			return "", err
		}
		how := ""
		if len(w.Post.Mentions) > 0 {
			how += fmt.Sprintf(", mentioning %q", w.Post.Mentions)
		}
		if w.Post.ReplyTo != "" {
			how += fmt.Sprintf(", in reply to %q", w.Post.ReplyTo)
		}
		return fmt.Sprintf("It would post in %s%s:\n%s", roomLabel(room), how+interrupting(w.Post.Now), w.Post.Text), nil
	}
	member, err := naming.Match(room.Members, strings.TrimPrefix(strings.TrimSpace(w.Remove), "@"), "member", "see `dshnode room show`")
	if err == nil && member.ID != who.Session {
		err = api.Errorf(api.Forbidden, "only a person can remove another member")
	}
	w.Remove = who.Session
	return fmt.Sprintf("It would leave %s.", roomLabel(room)), err
}

// pinStop pins the turn too, so that an answer which comes late interrupts no other.
func (g *Guard) pinStop(who api.Caller, s *workers.Stop) (string, error) {
	worker, err := g.cfg.Workers.Own(who.Session, s.Worker)
	if err != nil {
		return "", err
	}
	if s.Worker = worker.ID; s.Archive && s.Cancel {
		return fmt.Sprintf("It would archive its worker %q (%s), and interrupt any turn that it is running.", worker.Title, worker.ID), nil
	} else if s.Archive {
		return fmt.Sprintf("It would archive its worker %q (%s).", worker.Title, worker.ID), nil
	}
	err = g.cfg.Store.View(func(tx *store.Tx) error {
		w, running := g.cfg.Bridge.Current(tx, worker.ID)
		if s.Message = cmp.Or(s.Message, w.MessageID); !running {
			return api.Errorf(api.Conflict, "the session %q has no turn to cancel", worker.Title)
		}
		return nil
	})
	return fmt.Sprintf("It would interrupt the present turn of its worker %q (%s).", worker.Title, worker.ID), err
}

// wakeIn returns the id of the message that a session is working on, if that is in this room.
func (g *Guard) wakeIn(room, session string) (string, error) {
	return store.Read(g.cfg.Store, func(tx *store.Tx) (string, error) {
		if w, ok := g.cfg.Bridge.Current(tx, session); ok && w.Room != nil && w.Room.ID == room {
			return w.MessageID, nil
		}
		return "", nil
	})
}

func interrupting(now bool) string {
	if now {
		return ", with --now, which may interrupt a running turn"
	}
	return ""
}

func roomLabel(r api.Room) string {
	return fmt.Sprintf("the room %q (%s, owned by %q)", r.Name, r.ID, r.Owner.Name)
}

func (g *Guard) pinSend(ctx context.Context, s *api.Send) (string, error) {
	node := g.cfg.Weave.Self()
	if s.Peer != "" {
		peer, err := g.cfg.Weave.FindPeer(s.Peer)
		if err != nil {
			return "", err
		}
		node, s.Peer = peer.Ref(), peer.ID
	}
	to := fmt.Sprintf("the person at %q", node.Name)
	if s.To != node.ID {
		session, err := g.cfg.Bridge.FindOn(ctx, s.Peer, s.To, s.Mode)
		if err != nil {
			return "", err
		}
		s.To, to = session.ID, fmt.Sprintf("the session %q (%s) on %q", session.Title, session.ID, node.Name)
	}
	s.Mode, s.Key = api.LookupID, cmp.Or(s.Key, rand.Text())
	return fmt.Sprintf("It would send to %s:\n%s", to+interrupting(s.Now), s.Text), nil
}

func (g *Guard) pinInvite(ctx context.Context, who api.Caller, w *Write) (string, error) {
	i := w.Invite
	var (
		peer    api.Peer
		session api.Session
		err     error
	)
	if i.Peer != "" {
		if peer, err = g.cfg.Weave.FindPeer(i.Peer); err != nil {
			return "", err
		}
	}
	if i.Session != "" {
		if session, err = g.cfg.Bridge.FindOn(ctx, peer.ID, i.Session, api.LookupAuto); err != nil {
			return "", err
		}
	}
	i.Peer, i.Session = peer.ID, session.ID
	room, err := g.roomToInviteTo(who, *w)
	if err != nil {
		return "", err
	}
	w.Room = room.ID
	where := roomLabel(room)
	if i.Alias != "" {
		where += fmt.Sprintf(", as %q", i.Alias)
	}
	if i.Peer == "" {
		return fmt.Sprintf("It would add the session %q (%s), which works in %q, to %s. Every member could then wake that session, "+
			"including members who join later, on nodes that you never paired with.", session.Title, session.ID, session.Workspace, where), nil
	}
	if room.Role != api.Owner {
		return "", api.Errorf(api.Forbidden, "only its owner, %s, can invite another node to room %q", room.Owner.Name, room.Name)
	}
	guests := fmt.Sprintf("the person at %q", peer.Name)
	if i.Session != "" {
		guests += fmt.Sprintf(" and their session %q (%s)", session.Title, session.ID)
	}
	return fmt.Sprintf("It would invite %s to %s. That node could then read the room's whole history, and wake every session in it.", guests, where), nil
}

// roomToInviteTo returns w's room if the agent is in it, or is the one to join.
func (g *Guard) roomToInviteTo(who api.Caller, w Write) (api.Room, error) {
	if w.Invite.Peer == "" && w.Invite.Session == who.Session {
		who = api.Caller{}
	}
	return g.cfg.Rooms.Show(who, w.Room)
}
