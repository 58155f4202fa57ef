package room

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// Gate is how rooms let the holders of their passes reach this node.
type Gate interface {
	// NewPass draws a key, and stores nothing. Its answer has only ID, Pass and Local.
	NewPass(room string, expires time.Time) (api.Pass, error)
	AdmitGuest(tx *store.Tx, guest string, expires time.Time)
	// DismissGuest also ends the guest's connections.
	DismissGuest(tx *store.Tx, guest string)
	// DismissMovedGuest is DismissGuest that tells each later job that the room has another owner.
	DismissMovedGuest(tx *store.Tx, guest string)
}

// pass is what an owner knows of a guest, beside the member in its log. The secret is not part of it.
type pass struct {
	Guest   api.NodeRef `json:"guest"`
	Room    string      `json:"room"`
	To      []string    `json:"to"` // the ids of the members that it may mention
	By      api.NodeRef `json:"by"`
	Created time.Time   `json:"created"`
	Expires time.Time   `json:"expires"`
}

// Names implements naming.Named.
func (p pass) Names() (id, name string) { return p.Guest.ID, p.Guest.Name }

func (p pass) member() api.Member {
	return api.Member{ID: p.Guest.ID, Alias: p.Guest.Name, Kind: api.KindGuest, Node: p.Guest, State: api.MemberActive}
}

// passes returns the room's open passes. Only its owner has any.
func (r room) passes() []pass {
	return slices.DeleteFunc(store.All[pass](r.tx, passRows), func(p pass) bool { return p.Room != r.ID })
}

// named returns those of a pass's members that are still in the room.
func (r room) named(p pass) (members []api.Member) {
	for _, id := range p.To {
		if m, present := r.timeline().Member(id); present {
			members = append(members, m.Member)
		}
	}
	return members
}

func (r room) showPass(p pass) api.Pass {
	return api.Pass{
		ID: p.Guest.ID, Name: p.Guest.Name, Room: r.ref(), To: append([]api.Member{}, r.named(p)...),
		By: p.By, CreatedAt: p.Created, ExpiresAt: p.Expires, Suspended: r.suspended(p),
	}
}

func (r room) auditPass(p pass, action string, by api.NodeRef) {
	r.rs.cfg.Audit(r.tx, api.AuditEntry{Kind: api.AuditPass, Action: action, By: by.Party(), To: p.Guest.Party(), Ref: r.ID, Detail: r.Name})
}

// keeperOfPasses finds a room whose passes who may see and change. does completes "can … room".
func (rs *Rooms) keeperOfPasses(tx *store.Tx, who api.Caller, ref, does string) (ownedRoom, error) {
	r, err := rs.enter(tx, who, ref)
	switch {
	case err != nil:
	case who.IsAgent():
		err = api.Errorf(api.Forbidden, "only a person can %s a room", does)
	case r.Ended != "":
		err = r.errEnded()
	case !r.owned():
		err = api.Errorf(api.Forbidden, "only its owner, %s, can %s room %q", r.Owner.Name, does, r.Name)
	}
	return ownedRoom{r}, err
}

// NewPass adds a guest to a room that this node owns. Only its answer has the secret.
func (rs *Rooms) NewPass(who api.Caller, ref string, req api.NewPass) (api.Pass, error) {
	const does = "make a pass for"
	ttl, errTTL := req.Lifetime()
	name, errName := cleanAlias(req.Name)
	id, errRoom := store.Read(rs.cfg.Store, func(tx *store.Tx) (string, error) {
		r, err := rs.keeperOfPasses(tx, who, ref, does)
		return r.ID, err
	})
	if err := cmp.Or(req.Check(), errTTL, errName, errRoom); err != nil {
		return api.Pass{}, err
	}
	now := time.Now().UTC()
	p := pass{Room: id, By: cmp.Or(who.Manager, rs.cfg.Self), Created: now, Expires: now.Add(ttl)}
	drawn, err := rs.cfg.Gate.NewPass(id, p.Expires)
	if err != nil {
		return api.Pass{}, err
	}
	p.Guest = api.NodeRef{ID: drawn.ID, Name: name}
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Pass, error) {
		o, err := rs.govern(tx, who, id, does)
		if err != nil {
			return api.Pass{}, err
		}
		shown, err := o.openPass(p, req.To, o.actorOf(who))
		shown.Pass, shown.Local = drawn.Pass, drawn.Local
		shown.Warning = fmt.Sprintf("room %q is shared while this pass is open, so each agent that is woken there is confined to it, on every node", o.Name)
		return shown, err
	})
}

func (r owner) openPass(p pass, to []string, by timeline.Actor) (api.Pass, error) {
	if r.transferring() {
		return api.Pass{}, api.Errorf(api.Conflict, "room %q is being transferred, which ends its passes; make this one afterwards", r.Name)
	}
	if slices.ContainsFunc(to, isEveryone) {
		return api.Pass{}, api.Errorf(api.Invalid, "a guest can't mention `all`; name each member that it may mention")
	}
	if m, _ := r.timeline().ByAlias(p.Guest.Name); m.Kind == api.KindGuest {
		return api.Pass{}, api.Errorf(api.Conflict, "room %q already has a pass called %q, which can't be shown again; revoke it first, or choose another name",
			r.Name, m.Alias)
	}
	members, err := r.roster().expand(to, p.Guest.ID)
	if err != nil {
		return api.Pass{}, err
	}
	if len(store.All[pass](r.tx, passRows)) >= api.MaxPasses {
		return api.Pass{}, api.Errorf(api.Limit, "this node has the limit of %d open passes; see `dshnode room pass list`, and revoke one", api.MaxPasses)
	}
	if _, err := r.join(p.member(), p.Guest.Name, by); err != nil {
		return api.Pass{}, err
	}
	p.To = idsOf(members)
	r.tx.Put(passRows.Str(p.Guest.ID), p)
	r.rs.cfg.Gate.AdmitGuest(r.tx, p.Guest.ID, p.Expires)
	r.auditPass(p, api.PassMade, p.By)
	r.tx.OnCommit(r.rs.expirer.due.Raise)
	return r.showPass(p), nil
}

// Passes returns a room's open passes, oldest first.
func (rs *Rooms) Passes(who api.Caller, ref string) ([]api.Pass, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) ([]api.Pass, error) {
		r, err := rs.keeperOfPasses(tx, who, ref, "list the passes of")
		if err != nil {
			return nil, err
		}
		return rs.showPasses(tx, r.passes()), nil
	})
}

// AllPasses returns the open passes of all the rooms that this node owns, oldest first.
func (rs *Rooms) AllPasses() ([]api.Pass, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) ([]api.Pass, error) {
		return rs.showPasses(tx, store.All[pass](tx, passRows)), nil
	})
}

func (rs *Rooms) showPasses(tx *store.Tx, passes []pass) []api.Pass {
	list := []api.Pass{}
	for _, p := range passes {
		if r, ok := rs.open(tx, p.Room); ok && time.Now().Before(p.Expires) {
			list = append(list, r.showPass(p))
		}
	}
	slices.SortStableFunc(list, func(a, b api.Pass) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list
}

// RevokePass ends a pass at once, even while its room is frozen for a transfer.
func (rs *Rooms) RevokePass(who api.Caller, ref, name string) (api.Pass, error) {
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Pass, error) {
		r, err := rs.keeperOfPasses(tx, who, ref, "revoke a pass of")
		if err != nil {
			return api.Pass{}, err
		}
		p, err := naming.Match(r.passes(), withoutAt(name), "pass", "see `dshnode room pass list`")
		if err != nil {
			return api.Pass{}, err
		}
		r.revoke(who, p)
		return r.showPass(p), nil
	})
}

func (r room) revoke(who api.Caller, p pass) {
	by := cmp.Or(who.Manager, r.rs.cfg.Self)
	r.rs.forgetPass(r.tx, p)
	r.auditPass(p, api.PassRevoked, by)
	r.removeGuest(p.Guest.ID, "its pass was revoked by "+by.Name, r.actorOf(who))
}

func (rs *Rooms) forgetPass(tx *store.Tx, p pass) {
	tx.Delete(passRows.Str(p.Guest.ID))
	rs.cfg.Gate.DismissGuest(tx, p.Guest.ID)
}

// removeGuest takes the member of a pass that has ended out of the room, as soon as the timeline may change.
func (r room) removeGuest(id, why string, by timeline.Actor) {
	m, present := r.timeline().Member(id)
	if o, ok := r.asOwner(); ok && present && !r.tx.Full() {
		o.remove(m, api.Dropped, why, by)
	} else if present {
		r.postpone(job{Room: r.ID, Kind: jobExpel, Subject: id, UpTo: m.Joined, Why: why})
		r.changed()
	}
}

// removeGuests is for a room that has none of its passes any more.
func (r owner) removeGuests(why string) {
	for _, m := range r.timeline().Members() {
		if m.Kind == api.KindGuest {
			r.removeGuest(m.ID, why, timeline.NodeActor(r.rs.cfg.Self))
		}
	}
}

// endPasses ends all of the room's passes, with one of the gate's ways to dismiss. The caller sees to the members.
func (r room) endPasses(dismiss func(Gate, *store.Tx, string)) {
	for _, p := range r.passes() {
		r.tx.Delete(passRows.Str(p.Guest.ID))
		dismiss(r.rs.cfg.Gate, r.tx, p.Guest.ID)
		r.auditPass(p, api.PassEnded, r.rs.cfg.Self)
	}
}

// transferWarning says what a transfer will do to the room's passes, if it has any.
func (r room) transferWarning() string {
	var names []string
	for _, p := range r.passes() {
		names = append(names, p.Guest.Name)
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return "a pass doesn't survive a transfer, so make these again on the new owner: " + usertext.Excerpt(strings.Join(names, ", "), api.MaxDetail)
}

// expirePasses ends those that are due, and returns the wall-clock time when the next will be, or else latest.
func (rs *Rooms) expirePasses(latest time.Time) (time.Time, error) {
	all, err := store.Read(rs.cfg.Store, func(tx *store.Tx) ([]pass, error) { return store.All[pass](tx, passRows), nil })
	for _, p := range all {
		switch {
		case err != nil:
		case !time.Now().Before(p.Expires):
			err = rs.cfg.Store.Update(func(tx *store.Tx) error { rs.expirePass(tx, p.Guest.ID); return nil })
		case p.Expires.Before(latest):
			latest = p.Expires
		}
	}
	return latest, err
}

func (rs *Rooms) expirePass(tx *store.Tx, guest string) {
	p, known := store.Get[pass](tx, passRows.Str(guest))
	if !known {
		return // it has just been revoked
	}
	rs.forgetPass(tx, p)
	if r, ok := rs.open(tx, p.Room); ok {
		r.auditPass(p, api.PassExpired, rs.cfg.Self)
		r.removeGuest(guest, "its pass has expired", timeline.NodeActor(rs.cfg.Self))
	}
}
