package room

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// Create makes a room that this node owns. Its person is the first member, and an agent that
// creates a room joins it.
func (rs *Rooms) Create(who api.Caller, name string) (api.Room, error) {
	name, err := naming.Clean("room name", name)
	if err != nil {
		return api.Room{}, err
	}
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Room, error) {
		if err := rs.checkFree(tx, name, ""); err != nil {
			return api.Room{}, err
		}
		self := rs.cfg.Self
		r := room{rs: rs, tx: tx, record: record{ID: api.RoomID.New(), Name: name, Owner: self}}
		r.Budget = r.budgetFor(who)
		r.insert()
		o := newOwner(r)
		o.log.Append(timeline.Created{Room: r.ID, Name: name, Owner: self})
		if _, err := o.join(self.Person(), "", timeline.NodeActor(self)); err != nil {
			return api.Room{}, err
		}
		if who.IsAgent() {
			if err := r.sessions().add(who, who.Session, ""); err != nil {
				return api.Room{}, err
			}
		}
		return r.describe(who), nil
	})
}

// budgetFor keeps an agent from earning fresh wakes by making fresh rooms.
func (r room) budgetFor(creator api.Caller) approval.Budget {
	if !creator.IsAgent() {
		return approval.Budget(r.ID)
	}
	wake, _ := r.rs.cfg.Sessions.Current(r.tx, creator.Session)
	session, _ := r.rs.cfg.Sessions.Session(r.tx, creator.Session)
	return approval.Budget(cmp.Or(wake.Budget, session.StartedBy, creator.Session))
}

func (r room) insert() {
	r.setNamesakes(append(r.namesakes(), r.ID))
	r.save()
}

// namesakes returns the ids of the other rooms that have this one's name.
func (r room) namesakes() []string {
	ids, _ := store.Get[[]string](r.tx, names+timeline.NameKey(r.Name))
	return slices.DeleteFunc(ids, func(id string) bool { return id == r.ID })
}

func (r room) setNamesakes(ids []string) {
	if key := names + timeline.NameKey(r.Name); len(ids) > 0 {
		r.tx.Put(key, ids)
	} else {
		r.tx.Delete(key)
	}
}

// List returns the rooms that who may see, by name.
func (rs *Rooms) List(who api.Caller) ([]api.Room, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) ([]api.Room, error) {
		list := []api.Room{}
		for _, r := range rs.all(tx) {
			if !r.Leaving && r.includes(who) {
				list = append(list, r.describe(who))
			}
		}
		slices.SortStableFunc(list, func(a, b api.Room) int { return cmp.Compare(usertext.Fold(a.Name), usertext.Fold(b.Name)) })
		return list, nil
	})
}

// Show returns one room.
func (rs *Rooms) Show(who api.Caller, ref string) (api.Room, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) (api.Room, error) {
		r, err := rs.enter(tx, who, ref)
		if err != nil {
			return api.Room{}, err
		}
		return r.describeWhole(who), nil
	})
}

// Delete removes a room that this node owns, with all of its history. Its links end.
func (rs *Rooms) Delete(who api.Caller, ref string) error {
	return rs.cfg.Store.Update(func(tx *store.Tx) error {
		r, err := rs.enter(tx, who, ref)
		switch {
		case err != nil:
			return err
		case who.IsAgent():
			return api.Errorf(api.Forbidden, "only a person can delete a room")
		}
		return r.role().delete()
	})
}

// Leave takes the caller out of a room: a session alone or, for the person, the whole node. It
// works while the owner is away, who is told on its return, after any queued posts.
func (rs *Rooms) Leave(ctx context.Context, who api.Caller, ref string) error {
	if who.IsAgent() {
		_, err := rs.Remove(ctx, who, ref, who.Session)
		return err
	}
	id, err := store.Write(rs.cfg.Store, func(tx *store.Tx) (string, error) {
		r, err := rs.find(tx, ref)
		if err != nil {
			return "", err
		}
		return r.ID, r.role().leave()
	})
	if err == nil {
		rs.awaitOwner(ctx, id, func(room) bool { return false })
	}
	return err
}

// discard makes a room vanish at once, and leaves its rows to a job. budget is the one in which its open
// deliveries are counted, if this node owns it.
func (r room) discard(budget approval.Budget) {
	r.tx.Delete(records.Str(r.ID))
	r.setNamesakes(r.namesakes())
	r.cancelApprovals()
	r.changed()
	r.incoming().forget()
	r.intake().eraseCopies(api.Message{})
	r.start(job{Kind: jobDeleteRoom, Subject: r.Prefix, Budget: budget})
}

// Warnings lists what the node's person should know about its links.
func (rs *Rooms) Warnings() []string {
	var warnings []string
	err := rs.cfg.Store.View(func(tx *store.Tx) error {
		for _, r := range rs.all(tx) {
			link, linked := r.asReplica()
			if !linked || r.Leaving {
				continue
			}
			state, detail := link.reach()
			if state == api.RoomRevoked {
				warnings = append(warnings, fmt.Sprintf("room %q: %s; `dshnode room leave %s` forgets it", r.Name, detail, r.ID))
			} else if queued := r.outbox().state().Queued; queued > 0 && state != api.Online {
				warnings = append(warnings, fmt.Sprintf("room %q: %s; posts queued: %d", r.Name, detail, queued))
			}
		}
		return nil
	})
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	return warnings
}

func (rs *Rooms) named(tx *store.Tx, name string) []room {
	var list []room
	ids, _ := store.Get[[]string](tx, names+timeline.NameKey(name))
	for _, id := range ids {
		if r, ok := rs.open(tx, id); ok {
			list = append(list, r)
		}
	}
	return list
}

// find resolves an id, a name or a prefix for the person.
func (rs *Rooms) find(tx *store.Tx, ref string) (room, error) {
	return rs.findFor(tx, api.Caller{}, ref)
}

// findFor resolves an id, a name or a prefix. A room that this node is in wins a name from one that has ended. A prefix
// finds only the rooms that who may list.
func (rs *Rooms) findFor(tx *store.Tx, who api.Caller, ref string) (room, error) {
	if who.Guest != "" {
		return room{}, api.Errorf(api.Forbidden, "a guest knows only its own posts")
	}
	if id := usertext.Fold(ref); api.RoomID.Valid(id) {
		if r, ok := rs.open(tx, id); ok && !r.Leaving {
			return r, nil
		}
	}
	found := slices.DeleteFunc(rs.named(tx, ref), func(r room) bool { return r.Leaving })
	if slices.ContainsFunc(found, func(r room) bool { return r.Ended == "" }) {
		found = slices.DeleteFunc(found, func(r room) bool { return r.Ended != "" })
	}
	r, err := naming.MatchName(found, ref, "room", "see `dshnode room list`")
	if len(found) > 0 {
		return r, err
	}
	return naming.Complete(func(yield func(room) bool) {
		prefix, _ := naming.Prefix(ref)
		for id := range store.Starting(tx, records, prefix) {
			if r, _ := rs.open(tx, id); !r.Leaving && r.includes(who) && !yield(r) {
				return
			}
		}
	}, ref, "room", err)
}

// enter is find for a caller that must be in the room.
func (rs *Rooms) enter(tx *store.Tx, who api.Caller, ref string) (room, error) {
	r, err := rs.findFor(tx, who, ref)
	if err == nil && !r.includes(who) {
		err = api.Errorf(api.Forbidden, "this session is not a member of room %q; it must join first", r.Name)
	}
	return r, err
}

// locate is enter in a view of its own.
func (rs *Rooms) locate(who api.Caller, ref string) (record, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) (record, error) {
		r, err := rs.enter(tx, who, ref)
		return r.record, err
	})
}

func (r room) includes(who api.Caller) bool {
	return !who.IsAgent() || r.sessions().admits(who.Session)
}

// describeWhole adds what would make a list of rooms too large.
func (r room) describeWhole(who api.Caller) api.Room {
	shown := r.describe(who)
	if brief := r.timeline().Brief(); brief.Text != "" && who.Threads == "" {
		shown.Brief = &brief
	}
	return shown
}

func (r room) describe(who api.Caller) api.Room {
	unsent := r.outbox().state()
	shown := api.Room{
		ID: r.ID, Name: r.Name, FormerNames: r.FormerNames, Queued: unsent.Queued, Refused: unsent.Refused,
		Members: []api.Member{}, Approvals: r.timeline().Approvals(),
	}
	all := r.timeline().Members()
	slices.SortFunc(all, func(a, b timeline.Member) int { return cmp.Compare(a.Joined, b.Joined) })
	for _, m := range all {
		shown.Members = append(shown.Members, m.Member)
	}
	if r.Transfer != nil {
		shown.Transfer = &r.Transfer.Transfer
	}
	if !who.IsAgent() {
		shown.Read, shown.Unread, shown.MentionSeqs = r.marks().unread()
		shown.Mentions = len(shown.MentionSeqs)
	}
	r.role().fillStatus(&shown)
	if who.Threads != "" {
		return r.narrow(shown, who)
	}
	return shown
}
