package room

import (
	"fmt"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// CheckImport refuses a room that Import could not take whole.
func CheckImport(in api.ImportedRoom) error {
	if _, err := naming.Clean("room name", in.Name); err != nil {
		return err
	}
	if len(in.Members) >= api.MaxMembers {
		return api.Errorf(api.Limit, "it has more than the limit of %d members", api.MaxMembers)
	}
	for i, m := range in.Members {
		if _, err := naming.Clean("alias", m.Alias); err != nil {
			return fmt.Errorf("member %d: %w", i+1, err)
		}
	}
	for i, m := range in.Messages {
		err := api.CheckText(m.Text)
		if !validMember(m.Author) || len(m.Mentions) > api.MaxMembers || slices.ContainsFunc(m.Mentions, func(id string) bool { return !isName(id) }) {
			err = api.Errorf(api.Invalid, "its author or its mentions are malformed")
		}
		if err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return nil
}

// Import makes a room of another program's, and returns how many messages were new. Importing it
// again adds only those: a member that was removed here since stays removed.
func (rs *Rooms) Import(in api.ImportedRoom) (shown api.Room, added int, err error) {
	if err := CheckImport(in); err != nil {
		return shown, 0, err
	}
	id := api.RoomID.Derive("import", rs.cfg.Self.ID, in.Source)
	if err := rs.cfg.Store.Update(func(tx *store.Tx) error { return rs.createImported(tx, id, in) }); err != nil {
		return shown, 0, err
	}
	for done := false; !done && err == nil; {
		err = rs.update(id, func(r room) error {
			o, direct := r.direct()
			if !direct {
				return api.Errorf(api.Conflict, "room %q is moving or has moved to another node, so nothing more can be imported into it", r.Name)
			}
			for ; len(in.Members) > 0 && !r.tx.Full(); in.Members = in.Members[1:] {
				if err := o.importMember(in.Members[0]); err != nil {
					return err
				}
			}
			for ; len(in.Messages) > 0 && !r.tx.Full(); in.Messages = in.Messages[1:] {
				if o.importMessage(in.Messages[0]) {
					added++
				}
			}
			if done = len(in.Members)+len(in.Messages) == 0; done {
				shown = r.describe(api.Caller{})
			}
			return nil
		})
	}
	return shown, added, err
}

// createImported creates the room unless it is there, under a name that no other room has.
func (rs *Rooms) createImported(tx *store.Tx, id string, in api.ImportedRoom) error {
	r, exists := rs.open(tx, id)
	if exists {
		return nil
	}
	if r.ID = id; r.unfinished(jobDeleteRoom) {
		return api.Errorf(api.Conflict, "room %q is still being deleted; try again in a moment", in.Name)
	}
	base, _ := naming.Clean("room name", in.Name)
	name := unique(base, func(name string) bool { return len(rs.named(tx, name)) > 0 })
	r.record = record{ID: id, Name: name, Owner: rs.cfg.Self, Budget: approval.Budget(id)}
	r.insert()
	o := newOwner(r)
	o.log.AppendAt(in.Created, timeline.Created{Room: id, Name: name, Owner: r.Owner})
	_, err := o.join(r.Owner.Person(), "", timeline.NodeActor(r.Owner))
	return err
}

func (r owner) importMember(m api.ImportedMember) error {
	key := r.key(imported).Str(m.Session)
	if _, err := r.sessions().joinable(m.Session); err != nil || r.tx.Has(key) || r.sessions().admits(m.Session) {
		return nil //nolint:nilerr // an archived session is left out, and joins with a later import
	}
	r.tx.Put(key, nothing)
	alias, _ := naming.Clean("alias", m.Alias)
	return r.sessions().add(api.Caller{}, m.Session, r.roster().uniqueAlias(alias))
}

// ImportedID returns the id that Import gives a message in a room.
func ImportedID(room, source string) string { return api.MessageID.Derive("import", room, source) }

func (r owner) importMessage(m api.ImportedMessage) bool {
	id := ImportedID(r.ID, m.Source)
	if _, known := r.timeline().SeqOf(id); known {
		return false
	}
	r.log.Post(m.At, timeline.Posted{Envelope: timeline.Envelope{ID: id, Author: m.Author, Mentions: m.Mentions}}, api.Content{Text: m.Text})
	h := r.timeline().Head()
	r.marks().readOwn(timeline.Position{Seq: h.Seq, Nth: h.Messages})
	return true
}
