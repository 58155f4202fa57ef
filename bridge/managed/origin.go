package managed

import (
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/trust"
	"dshnode/node/store"
)

// origins maps a session to the origin of its running or last turn. It outlasts the turn, because a program that
// the turn left behind has the session's token.
const origins = store.Key("b/origin/")

type turnOrigin struct {
	trust.Origin
	Inherited []trust.Origin `json:"inherited,omitempty"` // from a worker's lead
}

// noteOrigin records the origin of the turn that is beginning.
func (ms *Sessions) noteOrigin(tx *store.Tx, s catalog.Session, d *inbox.Delivery) {
	o := turnOrigin{Origin: ms.cfg.Trust.OriginOf(tx, d.Wake, d.TakenAt())}
	if last, _ := store.Get[turnOrigin](tx, origins.Str(s.ID)); d.Suspension != nil && ms.cfg.Trust.Untrusted(tx, last.Origin) {
		o.Untrusted = true // no other turn has run since
	}
	if len(s.Inherited.Origins) > 0 && s.Inherited.First == "" {
		s.Inherited.First = d.Wake.MessageID
		catalog.Save(tx, s)
	}
	if id := d.Wake.MessageID; id == s.Inherited.First || id == s.Inherited.Task {
		o.Inherited = s.Inherited.Origins
	}
	tx.Put(origins.Str(s.ID), o)
}

// Confiners returns the untrusted origins of a session's running or last turn.
func (ms *Sessions) Confiners(tx *store.Tx, id string) []trust.Origin {
	o, woken := store.Get[turnOrigin](tx, origins.Str(id))
	if woken && ms.cfg.Trust.Untrusted(tx, o.Origin) {
		return append([]trust.Origin{o.Origin}, slices.DeleteFunc(o.Inherited, o.Same)...)
	}
	return o.Inherited
}
