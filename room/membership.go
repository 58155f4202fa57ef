package room

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// Add puts one of this node's sessions in a room. The member is held if a person must first approve
// an agent's request, or if the owner has stopped answering before it could confirm.
func (rs *Rooms) Add(ctx context.Context, who api.Caller, ref string, s api.Session, alias string) (api.Member, error) {
	alias, err := cleanAlias(alias)
	if err != nil {
		return api.Member{}, err
	}
	held := sessionMember(s, rs.cfg.Self)
	held.Alias, held.State = cmp.Or(alias, s.Title), api.MemberHeld
	var asked bool
	id, err := store.Write(rs.cfg.Store, func(tx *store.Tx) (string, error) {
		find := rs.enter
		if who.Session == s.ID {
			find = rs.findFor // joining is the one thing that needs no membership
		}
		r, err := find(tx, who, ref)
		if err != nil {
			return "", err
		}
		if _, _, err := r.roster().checkJoin(held, alias); err != nil || r.sessions().admits(s.ID) {
			return r.ID, err
		}
		if asked = who.IsAgent() && r.shared(); asked {
			return r.ID, r.sessions().askToAdd(who, s, alias)
		}
		if link, linked := r.asReplica(); linked && link.Ended == "" && !link.ownerInReach() {
			return "", api.Errorf(api.Unreachable, "%s, which owns room %q, is offline; add the session when it is back", r.Owner.Name, r.Name)
		}
		return r.ID, r.sessions().add(who, s.ID, alias)
	})
	if err != nil || asked {
		return held, err
	}
	joined := func(r room) bool {
		c, _ := r.sessions().consent(s.ID)
		m, _ := r.timeline().Member(s.ID)
		return r.sessions().admits(s.ID) && !c.Joining && m.State != api.MemberHeld
	}
	rs.awaitOwner(ctx, id, joined)
	m := timeline.Member{Member: held}
	err = rs.view(id, func(r room) error {
		if joined(r) {
			m, _ = r.timeline().Member(s.ID)
		}
		return nil
	})
	return m.Member, err
}

// Remove takes a member out of a room, for good, and drops what has not started for it. An owner's
// person may remove anyone else, a link's person its own node's members, and an agent itself.
func (rs *Rooms) Remove(ctx context.Context, who api.Caller, ref, memberRef string) (api.Member, error) {
	var m timeline.Member
	id, err := store.Write(rs.cfg.Store, func(tx *store.Tx) (string, error) {
		r, err := rs.enter(tx, who, ref)
		if err != nil {
			return "", err
		}
		if m, err = r.roster().resolve(memberRef); err != nil {
			return "", err
		}
		why := "removed by " + cmp.Or(who.Manager.Name, rs.cfg.Self.Name)
		if who.IsAgent() {
			if m.ID != who.Session {
				return "", api.Errorf(api.Forbidden, "only a person can remove another member")
			}
			why = "it left"
		}
		return r.ID, r.role().removeMember(who, m, why)
	})
	if err != nil {
		return api.Member{}, err
	}
	rs.awaitOwner(ctx, id, func(r room) bool { _, present := r.timeline().Member(m.ID); return !present || r.Ended != "" })
	return m.Member, nil
}

// Admits reports whether a room may wake one of this node's sessions.
func (rs *Rooms) Admits(tx *store.Tx, roomID, session string) bool {
	r, ok := rs.open(tx, roomID)
	return ok && r.sessions().admits(session)
}

// Companions returns, in order, the ids of this node's sessions that share a room with a peer. A
// session that is only invited shares none yet, or a peer could see any whose title it guessed.
func (rs *Rooms) Companions(tx *store.Tx, peer string) []string {
	var ids []string
	for _, r := range rs.all(tx) {
		if r.timeline().NodeCounts()[peer] == 0 && r.Owner.ID != peer {
			continue
		}
		for key := range store.Keys(tx, store.Range{Prefix: r.key(consents)}) {
			if id, _ := key.CutStr(); r.sessions().admits(id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Memberships returns the rooms of each of this node's sessions, by the session's id.
func (rs *Rooms) Memberships(tx *store.Tx) map[string][]api.RoomRef {
	all := map[string][]api.RoomRef{}
	for _, r := range rs.all(tx) {
		for key := range store.Keys(tx, store.Range{Prefix: r.key(consents)}) {
			if id, _ := key.CutStr(); r.sessions().admits(id) {
				all[id] = append(all[id], api.RoomRef{ID: r.ID, Name: r.Name})
			}
		}
	}
	return all
}

// Voices returns the ids of the nodes that have had a say in a room at any time since the event seq, or have one
// through its brief.
// Of a room that has gone, it can only say that there may have been anyone.
func (rs *Rooms) Voices(tx *store.Tx, roomID string, seq uint64) []string {
	r, ok := rs.open(tx, roomID)
	if !ok {
		return []string{timeline.UnknownNode}
	}
	nodes := append(r.voices(), r.briefVoices()...)
	for node, left := range r.timeline().Departures() {
		if left > seq {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// voices returns the ids of the nodes that have a say in the room now.
func (r room) voices() []string {
	return slices.AppendSeq([]string{r.Owner.ID}, maps.Keys(r.timeline().NodeCounts()))
}

// Shared reports whether a node that we have not given the grant wake has a say in a room now.
func (rs *Rooms) Shared(who api.Caller, ref string) (bool, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) (bool, error) {
		r, err := rs.enter(tx, who, ref)
		return err == nil && r.shared(), err
	})
}

// shared reports whether a node that we have not given the grant wake has a say in the room now.
func (r room) shared() bool {
	return slices.ContainsFunc(r.voices(), func(node string) bool {
		p, _ := r.rs.cfg.Peers.Peer(node)
		return node != r.self() && !p.Has(api.GrantWake)
	})
}
