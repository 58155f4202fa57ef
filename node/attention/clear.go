package attention

import (
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/node/store"
)

// MethodClear is the call with which a manager clears what its person has dealt with. Clear serves it.
const MethodClear = "inbox.clear"

const (
	clearings    = store.Key("i/cleared/") // a matter, and for a failure its node → clearing
	maxClearings = 5000
)

// Occurrence names an item as it was when the person saw it. A delivery that fails again is another.
type Occurrence struct {
	ID      string    `json:"id"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since"`
}

func occurrenceOf(it api.InboxItem) Occurrence { return Occurrence{it.ID, it.Message, it.Since} }

// is reports whether o names it. A link knows only the place of a mention that has left its cache, and a restore
// can give that place to another message.
func (o Occurrence) is(it api.InboxItem) bool {
	if it.Kind == api.InboxMention {
		return o.ID == it.ID && (o.Message == it.Message || o.Message == "" || it.Message == "")
	}
	return o.ID == it.ID && o.Since.Equal(it.Since)
}

// clearing records that the person has cleared an item that waits, or may wait, on a managed peer. It is no queue: for
// as long as a peer lists such an item, that is hidden here and the peer is asked to clear it. So a lost call, a
// restart and a late arrival all mend by themselves.
type clearing struct {
	Of Occurrence `json:"of"`
	At time.Time  `json:"at"`
}

// clearingKey tells nodes apart where each has a time of its own for one occurrence.
func clearingKey(it api.InboxItem) store.Key {
	if it.Kind == api.InboxMention || it.Node.ID == "" {
		return clearings.Str(matterOf(it))
	}
	return clearings.Str(matterOf(it)).Str(it.Node.ID)
}

func noteClearing(tx *store.Tx, it api.InboxItem) {
	tx.Put(clearingKey(it), clearing{occurrenceOf(it), time.Now().UTC()})
}

// dealtWith reports whether the person has cleared a peer's item here, has read past it in its room, or has dismissed
// this node's own item for the same failure since it began to wait.
func (in *Inbox) dealtWith(tx *store.Tx, it api.InboxItem) bool {
	c, _ := store.Get[clearing](tx, clearingKey(it))
	if it.Kind == api.InboxMention {
		return c.Of.is(it) || in.cfg.Rooms.HasRead(tx, it)
	}
	own, cleared := store.Get[clearing](tx, clearings.Str(matterOf(it)))
	return c.Of.is(it) || cleared && it.Since.Before(own.At)
}

// forgetOldClearings keeps the newest.
func (in *Inbox) forgetOldClearings() error {
	var keys []store.Key
	made := map[store.Key]time.Time{}
	if err := in.cfg.Store.View(func(tx *store.Tx) error {
		for key, c := range store.Scan[clearing](tx, store.Range{Prefix: clearings}) {
			keys, made[clearings+key] = append(keys, clearings+key), c.At
		}
		return nil
	}); err != nil || len(keys) <= maxClearings {
		return err
	}
	slices.SortFunc(keys, func(a, b store.Key) int { return made[b].Compare(made[a]) })
	for part := range slices.Chunk(keys[maxClearings:], batch) {
		if err := in.cfg.Store.Update(func(tx *store.Tx) error {
			for _, key := range part {
				tx.Delete(key)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// clearOn asks a peer to clear what it still lists of what was dealt with here.
func (in *Inbox) clearOn(ctx context.Context, peerID string) error {
	if !slices.ContainsFunc(in.copies.of(peerID).Items, api.InboxItem.Dismissible) {
		return nil
	}
	s, err := in.survey()
	if err != nil || len(s.owed[peerID]) == 0 {
		return err
	}
	var owed []Occurrence
	for _, it := range s.owed[peerID] {
		owed = append(owed, occurrenceOf(it))
	}
	return in.cfg.Peers.Call(ctx, peerID, MethodClear, owed, new(api.Dismissed))
}

// Clear dismisses items of this node's own for a peer that manages it. It passes over any that have gone or changed.
func (in *Inbox) Clear(_ context.Context, caller api.Peer, asked []Occurrence) (api.Dismissed, error) {
	if err := in.cfg.Peers.CheckGrant(caller, api.GrantManage); err != nil {
		return api.Dismissed{}, err
	}
	if len(asked) > maxShared {
		return api.Dismissed{}, api.Errorf(api.Limit, "at most %d items can be cleared at once", maxShared)
	}
	own := in.For(caller.ID)
	s, err := own.survey()
	if err != nil {
		return api.Dismissed{}, err
	}
	byID := map[string]Occurrence{}
	for _, o := range asked {
		byID[o.ID] = o
	}
	listed := len(s.waiting)
	chosen := slices.DeleteFunc(s.waiting, func(it api.InboxItem) bool { return !it.Dismissible() || !byID[it.ID].is(it) })
	if len(chosen) == 0 {
		return api.Dismissed{Left: listed}, nil
	}
	if err := in.cfg.Store.Update(func(tx *store.Tx) error {
		audit.Append(tx, api.AuditEntry{Kind: api.AuditManage, Action: "used", By: caller.Ref().Party(), Detail: "clear the person's inbox"})
		return nil
	}); err != nil {
		return api.Dismissed{}, err
	}
	return api.Dismissed{Dismissed: len(chosen), Left: listed - len(chosen)}, own.dismissAll(chosen)
}
