package inbox

import (
	"cmp"

	"dshnode/bridge/copies"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
)

// filed lists the direct deliveries that have files.
const filed = store.Key("b/filed/") // the id of the files' folder, a delivery's number → nothing

// Ahead of their turns, files are fetched for at most so many deliveries and, but for the first, so many bytes.
const (
	fetchDepth = 10
	fetchBytes = 64 << 20
)

// Files returns the files that come with the delivery.
func (d *Delivery) Files() copies.Set { return copies.OfWake(d.Wake) }

// Copies says where the delivery's session has its files.
func (in *Inboxes) Copies(d *Delivery) []api.LocalFile { return in.cfg.Copies.List(d.To, d.Files()) }

// lacksFiles reports whether a delivery that may still run has files that its session doesn't.
func (in *Inboxes) lacksFiles(tx *store.Tx, d *Delivery) bool {
	set := d.Files()
	return !set.IsEmpty() && in.WhyDropped(tx, d) == "" && !in.cfg.Copies.Has(d.To, set)
}

// Ready reports whether an inbox has a first delivery, and that has all of its files. If it lacks some they are fetched,
// and then the session's runner is woken. Ask only of an inbox that is not on hold.
func (in *Inboxes) Ready(tx *store.Tx, session string) bool {
	if in.awaitingFiles(tx, session) != nil {
		in.fetchers.request(session)
		return false
	}
	return Of(session).Len(tx) > 0
}

// upcoming returns the deliveries near the front of an inbox that have files.
func upcoming(tx *store.Tx, session string) (list []*Delivery) {
	looked, size := 0, int64(0)
	for _, number := range Of(session).All(tx) {
		d := MustLoad(tx, number)
		size += api.TotalSize(d.Files().Files())
		if looked++; looked > fetchDepth || looked > 1 && size > fetchBytes {
			break
		}
		if !d.Files().IsEmpty() {
			list = append(list, d)
		}
	}
	return list
}

// FilesNeeded returns the files of a session's running turn, and of those that are next.
func FilesNeeded(tx *store.Tx, session string) (sets []copies.Set) {
	if d := Running(tx, session); d != nil {
		sets = append(sets, d.Files())
	}
	for _, d := range upcoming(tx, session) {
		sets = append(sets, d.Files())
	}
	return sets
}

// DirectFiles says where this node keeps the files of a direct message, if it has any.
func (d *Delivery) DirectFiles() (ref files.Ref, ok bool) {
	if d.Wake.Room != nil || len(d.Wake.Files) == 0 {
		return ref, false
	}
	return copies.DirectRef(d.Wake.From.Node.ID, d.Wake.MessageID), true
}

// KeepsFiles reports whether a delivery needs the files of a direct message.
func KeepsFiles(tx *store.Tx, ref files.Ref) bool {
	for key := range store.Keys(tx, store.Range{Prefix: filed.Str(ref.Message)}) {
		if tx.Has(deliveries + key) {
			return true
		}
	}
	return false
}

// KeepingFiles returns, for each direct message whose files are needed, one delivery that needs them.
func KeepingFiles(tx *store.Tx) (all []*Delivery) {
	last := ""
	for key := range store.Keys(tx, store.Range{Prefix: filed}) {
		folder, rest := key.CutStr()
		number, _ := rest.CutNum()
		if d, ok := Load(tx, number); ok && folder != last {
			all, last = append(all, d), folder
		}
	}
	return all
}

// keptFiles is false for a message that ended without being let in, and whose files nobody will read. A sender's node may never
// have heard that its message was delivered, so it goes by the ending.
func (d *Delivery) keptFiles() bool {
	return d.Delivered || d.State.Open() || d.Remote != nil && d.State != api.Rejected && d.State != api.Expired
}

// fileUnder records whether d needs the files of its direct message, and erases them if nothing does any more.
func (in *Inboxes) fileUnder(tx *store.Tx, d *Delivery, needs bool) {
	ref, ok := d.DirectFiles()
	if !ok {
		return
	}
	key := filed.Str(ref.Message).Num(d.Number)
	if needs {
		tx.Put(key, true)
		return
	}
	needed := tx.Has(key)
	switch tx.Delete(key); {
	case KeepsFiles(tx, ref):
	case needed:
		in.cfg.Files.Erase(tx, ref)
	default:
		in.cfg.Files.Abandon(tx, ref)
	}
}

// WithFiles returns a page of the logged direct messages whose files are kept and that who may see, newest first. Its cursor
// is the number of a delivery.
func (in *Inboxes) WithFiles(tx *store.Tx, who api.Caller, before uint64, limit int) api.Page {
	const pageBytes = 1 << 20
	page, r, size := api.Page{Messages: []api.Message{}}, logBounds(tx), 0
	for number := min(cmp.Or(before, r.Next), r.Next) - 1; number >= in.oldestShown(r); number-- {
		d := MustLoad(tx, number)
		if _, ok := d.DirectFiles(); !ok || !d.keptFiles() || !in.shows(d, who) {
			continue
		}
		if page.More = limit > 0 && len(page.Messages) == limit || size > pageBytes; page.More {
			break
		}
		m := d.AsMessage(tx)
		page.Messages, page.Cursor, size = append(page.Messages, m), number, size+m.Size()
	}
	return page
}
