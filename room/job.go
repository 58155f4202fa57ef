package room

import (
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// job is a change that may be too large for one transaction. It does what fits in the one that
// starts it. The rest is stored, and goes on in batches, after a restart too.
type job struct {
	Room    string            `json:"room"` // empty for a job in every room
	Kind    jobKind           `json:"kind"`
	Subject string            `json:"subject,omitempty"` // what it is about; see its kind
	UpTo    uint64            `json:"upTo,omitempty"`    // it leaves alone what came after this seq
	State   api.DeliveryState `json:"state,omitempty"`   // in which deliveries end
	Why     string            `json:"why,omitempty"`
	On      bool              `json:"on,omitempty"` // see its kind
	Budget  approval.Budget   `json:"budget,omitempty"`
	Lost    *timeline.Restore `json:"lost,omitempty"` // with jobDetach: what follows this mark is in no owner's timeline
	From    store.Key         `json:"-"`              // where to go on; stored as Resume, since it is not text
	Resume  []byte            `json:"resume,omitempty"`
}

type jobKind string

// An owner's jobs. They wait while the room is frozen, and lapse if it is handed over: the new owner
// knows its own peers, deadlines and budget.
const (
	jobDispatch  jobKind = "dispatch" // give this node's own sessions their offers
	jobAdmit     jobKind = "admit"    // let go of what was held for the invitation of the member Subject
	jobRelease   jobKind = "release"  // let go of what was held for the wake budget
	jobStop      jobKind = "stop"     // call off the deliveries of the member Subject
	jobCallOff   jobKind = "calloff"  // stop the deliveries with which the member Subject goes on with the task given at UpTo
	jobRetract   jobKind = "retract"  // call off and erase the withdrawn message Subject
	jobBar       jobKind = "bar"      // call off the deliveries of all that is barred
	jobBarPost   jobKind = "barpost"  // call off those of the barred message at UpTo
	jobExpire    jobKind = "expire"   // end the deliveries that have waited too long
	jobExpel     jobKind = "forsake"  // remove the node Subject for good; On says that it asked
	jobInterrupt jobKind = "doubt"    // end the deliveries whose outcome a restore has made unknown
	jobDrain     jobKind = "drain"    // commit what is in this node's outbox
)

// A replica's jobs.
const (
	jobTrim   jobKind = "trim" // shrink the cache to its size
	jobDetach jobKind = "cut"  // end a link that has no owner left
)

// Jobs that delete rows to which no record leads any more. Subject is the timeline's prefix.
const (
	jobDeleteCopy      jobKind = "clear"   // a staged copy that failed, or the cache that one replaced
	jobDeleteCache     jobKind = "abandon" // the cache and the refused posts of a link that is leaving
	jobDeleteOwnerRows jobKind = "disown"  // what only an owner keeps, once the room is another's
	jobDeleteRoom      jobKind = "purge"   // everything
)

// Jobs in every room.
const (
	jobArchived jobKind = "archived" // the session Subject is archived if On, and otherwise back
	jobClosed   jobKind = "closed"   // the session Subject is closed if On, and otherwise back
	jobDeleted  jobKind = "deleted"  // the session Subject is gone for good
	jobUnpaired jobKind = "unpaired" // the peer Subject is forgotten
)

// Key implements work.Job.
func (j job) Key() store.Key {
	return store.Key("").Str(j.Room).Str(string(j.Kind)).Str(j.Subject).Num(j.UpTo)
}

func (k jobKind) deletes() bool {
	return k == jobDeleteRoom || k == jobDeleteCopy || k == jobDeleteCache || k == jobDeleteOwnerRows
}

func (k jobKind) forReplica() bool { return k == jobTrim || k == jobDetach }
func (k jobKind) forOwner() bool   { return !k.deletes() && !k.forReplica() }

// start does what fits of a job, and stores the rest.
func (r room) start(j job) {
	j.Room = r.ID
	run := leftovers{r}.runJob
	if !j.Kind.deletes() {
		run = r.role().runJob
	}
	if r.tx.Full() || !run(&j) {
		r.postpone(j)
	}
}

func (r room) unfinished(kind jobKind) bool {
	return r.rs.jobs.Any(r.tx, store.Key("").Str(r.ID).Str(string(kind)))
}

func (r room) postpone(j job) {
	j.Resume = []byte(j.From)
	r.rs.jobs.Postpone(r.tx, j)
}

func (rs *Rooms) resume(tx *store.Tx, j job) {
	r, exists := rs.open(tx, j.Room)
	if r.frozen() && j.Kind.forOwner() {
		return
	}
	rs.jobs.Finish(tx, j)
	j.From = store.Key(j.Resume)
	if j.Room == "" {
		rs.inEveryRoom(tx, j)
	} else if exists || j.Kind.deletes() {
		r.ID = j.Room
		r.start(j)
		r.changed()
	}
}

// inEveryRoom does a job in each room, since a node may have more of them than one transaction can change.
// It replaces an unfinished job of that kind and subject, so the later one wins everywhere.
func (rs *Rooms) inEveryRoom(tx *store.Tx, j job) {
	for key, rec := range store.Scan[record](tx, store.Range{Prefix: records, From: j.From}) {
		r := room{record: rec, rs: rs, tx: tx}
		if tx.Full() || !r.doPartOf(j) {
			j.From = key
			r.postpone(j)
			return
		}
	}
	rs.jobs.Finish(tx, j)
}

// doPartOf does the room's part of a job in every room, and reports whether it has finished.
func (r room) doPartOf(j job) bool {
	switch j.Kind {
	case jobArchived:
		r.sessions().showArchived(j.Subject, j.On)
	case jobClosed:
		r.sessions().showClosed(j.Subject, j.On)
	case jobDeleted:
		return r.sessions().forget(j.Subject)
	case jobUnpaired:
		r.role().unpaired(j.Subject)
	default:
		r.tx.Fail(api.Errorf(api.Corrupt, "the rooms have unfinished work of the unknown kind %q", j.Kind))
	}
	return true
}

// Archived shows every room of a session's that it has been archived, or is back.
func (rs *Rooms) Archived(tx *store.Tx, session string, archived bool) {
	rs.inEveryRoom(tx, job{Kind: jobArchived, Subject: session, On: archived})
}

// Closed shows every room of an attached session's that its program has gone, or is back.
func (rs *Rooms) Closed(tx *store.Tx, session string, closed bool) {
	rs.inEveryRoom(tx, job{Kind: jobClosed, Subject: session, On: closed})
}

// Deleted takes a session out of every room, or queues that for the owner.
func (rs *Rooms) Deleted(tx *store.Tx, session string) {
	rs.inEveryRoom(tx, job{Kind: jobDeleted, Subject: session})
}

// Unpaired ends all that this node shares with a peer, from the transaction that forgets it on.
func (rs *Rooms) Unpaired(tx *store.Tx, peer api.Peer) error {
	rs.cfg.Approvals.CancelPeer(tx, peer.ID)
	tx.DeleteAll(welcomes.Str(peer.ID))
	rs.inEveryRoom(tx, job{Kind: jobUnpaired, Subject: peer.ID})
	return nil
}

// leftovers is the rows of a room to which no record leads any more.
type leftovers struct{ room }

func (r leftovers) runJob(j *job) bool {
	r.Prefix = j.Subject
	switch j.Kind {
	case jobDeleteCopy:
		return r.deleteTables(j, timelineTables())
	case jobDeleteCache:
		return r.deleteTables(j, append(timelineTables(), refusals))
	case jobDeleteOwnerRows:
		return r.deleteTables(j, ownerTables())
	default:
		return r.deleteRoom(j)
	}
}

// deleteRoom deletes the rows of a room whose record has gone. First it lets go of the deliveries that
// were in progress, which may wait in our own inboxes or count in a budget that other rooms share.
func (r leftovers) deleteRoom(j *job) bool {
	r.tx.Erase()
	r.rs.cfg.Files.Erase(r.tx, r.files(""))
	for key, t := range store.Scan[tracking](r.tx, store.Range{Prefix: r.key(openDeliveries)}) {
		if j.Budget == "" {
			break // they are left from when we owned the room, and are another owner's now
		}
		if r.tx.Full() {
			return false
		}
		if to, rest := key.CutStr(); t.Node == r.self() {
			seq, _ := rest.CutNum()
			r.rs.cfg.Sessions.Drop(r.tx, r.ID, seq, to, "the room was deleted")
		}
		j.Budget.Track(r.tx, -1)
		r.tx.Delete(r.key(openDeliveries) + key)
	}
	return r.deleteTables(j, allTables())
}

// deleteTables deletes the room's rows in some tables. j.From is the table's place in the list, and the
// key in it, where the last batch stopped.
func (r leftovers) deleteTables(j *job, tables []store.Key) bool {
	if j.From == "" {
		j.From = j.From.Num(0)
	}
	for i, from := j.From.CutNum(); i < uint64(len(tables)); i, from = i+1, "" {
		prefix := r.key(tables[i])
		for key := range store.Keys(r.tx, store.Range{Prefix: prefix, From: from}) {
			if r.tx.Full() {
				j.From = store.Key("").Num(i) + key
				return false
			}
			r.tx.Erase()
			r.tx.Delete(prefix + key)
		}
	}
	return true
}
