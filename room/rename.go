package room

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

const maxFormerNames = 16

// Rename gives a room that this node owns another name. Only this node's rooms are checked for it: on another
// node it may be ambiguous.
func (rs *Rooms) Rename(who api.Caller, ref, name string) (api.Room, error) {
	name, err := naming.Clean("room name", name)
	if err != nil {
		return api.Room{}, err
	}
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Room, error) {
		o, err := rs.govern(tx, who, ref, "rename")
		if err != nil {
			return api.Room{}, err
		}
		if name != o.Name {
			if err := rs.checkFree(tx, name, o.ID); err != nil {
				return api.Room{}, err
			}
			o.log.Append(timeline.Renamed{Name: name, Actor: o.actorOf(who)})
		}
		renamed, _ := rs.open(tx, o.ID)
		return renamed.describeWhole(who), nil
	})
}

// govern finds a room in which only the owner's person may do something. does completes "can … room".
func (rs *Rooms) govern(tx *store.Tx, who api.Caller, ref, does string) (owner, error) {
	r, err := rs.enter(tx, who, ref)
	switch {
	case err != nil:
		return owner{}, err
	case who.IsAgent():
		return owner{}, api.Errorf(api.Forbidden, "only a person can %s a room", does)
	case r.Ended != "":
		return owner{}, r.errEnded()
	case !r.owned():
		return owner{}, api.Errorf(api.Forbidden, "only its owner, %s, can %s room %q", r.Owner.Name, does, r.Name)
	case r.frozen():
		return owner{}, errTransferring()
	}
	return newOwner(r), nil
}

// checkFree refuses a name for the room with this id if this node is in another room that has it.
func (rs *Rooms) checkFree(tx *store.Tx, name, id string) error {
	for _, other := range rs.named(tx, name) {
		if other.ID != id && other.Ended == "" && !other.Leaving {
			return api.Errorf(api.Conflict, "there is already a room named %q; choose another name", other.Name)
		}
	}
	return nil
}

// takeName makes the stored record, and the index of names, follow the timeline.
func (r room) takeName(name string) {
	now, ok := r.rs.open(r.tx, r.ID)
	if !ok || name == "" || name == now.Name {
		return
	}
	now.setNamesakes(now.namesakes())
	former := append(slices.DeleteFunc(now.FormerNames, func(was string) bool { return was == name }), now.Name)
	now.Name, now.FormerNames = name, former[max(0, len(former)-maxFormerNames):]
	now.insert()
}
