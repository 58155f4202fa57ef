package room

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// frozenPatience is how long a frozen room waits for a silent new owner before it thaws.
const frozenPatience = 10 * time.Minute

// transfer is the old owner's record of giving a room away.
type transfer struct {
	api.Transfer
	ID     string `json:"id"`
	Guest  uint64 `json:"guest,omitempty"`  // the membership that the new owner's person got for the transfer
	Untold bool   `json:"untold,omitempty"` // it has failed, and the other node has yet to hear that
}

func errTransferring() error {
	return api.Errorf(api.Busy, "the room is changing owners, so nothing was done; try again in a moment")
}

// Transfer begins to move a room to a peer, which joins it once it has agreed. The room's
// Transfer shows how it goes, until the new owner serves. Asking again for the same peer is safe.
func (rs *Rooms) Transfer(ref string, to api.Peer) (api.Room, error) {
	person := api.Caller{}
	rec, err := rs.locate(person, ref)
	if err != nil {
		return api.Room{}, err
	}
	if rec.Owner.ID == to.ID || rec.transferring() && rec.Transfer.To.ID == to.ID {
		return rs.Show(person, rec.ID)
	}
	if rec.Owner.ID != rs.cfg.Self.ID {
		return api.Room{}, api.Errorf(api.Forbidden, "only its owner, %s, can transfer room %q", rec.Owner.Name, rec.Name)
	}
	if to.State != api.Online && to.State != api.Connecting {
		return api.Room{}, api.Errorf(api.Unreachable, "%s is %s, so it can't take the room now; see `dshnode peer list`", to.Name, to.State)
	}
	var shown api.Room
	err = rs.update(rec.ID, func(r room) error {
		switch _, direct := r.direct(); {
		case !direct || r.transferring():
			return api.Errorf(api.Conflict, "room %q is already being transferred; see `dshnode room show`", r.Name)
		case len(r.handovers()) >= maxHandovers:
			return api.Errorf(api.Limit, "room %q has changed owners the limit of %d times", r.Name, maxHandovers)
		}
		r.Transfer = &transfer{ID: rand.Text(), Transfer: api.Transfer{To: to.Ref(), State: api.TransferAsking, Total: r.timeline().Head().Seq}}
		r.Transfer.Warning = r.transferWarning()
		r.save()
		r.tx.OnCommit(rs.transfers.due.Raise)
		shown = r.describe(person)
		return nil
	})
	return shown, err
}

// AbortTransfer keeps a room where it is, unless the handover has been signed.
func (rs *Rooms) AbortTransfer(ref string) (api.Room, error) {
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Room, error) {
		r, err := rs.find(tx, ref)
		switch {
		case err != nil:
			return api.Room{}, err
		case !r.transferring():
			return api.Room{}, api.Errorf(api.Conflict, "this node is not transferring room %q", r.Name)
		case r.Transfer.State == api.TransferMoved:
			return api.Room{}, api.Errorf(api.Conflict, "room %q already belongs to %s, and that can't be undone from here", r.Name, r.Owner.Name)
		}
		r.abortTransfer("it was called off")
		return r.describe(api.Caller{}), nil
	})
}

// abortTransfer is failTransfer that has the other node told.
func (r room) abortTransfer(why string) {
	r.Transfer.Untold = true
	r.tx.OnCommit(r.rs.transfers.due.Raise)
	r.failTransfer(why)
}

// failTransfer records why the transfer failed, which thaws a frozen room.
func (r room) failTransfer(why string) {
	r.Transfer.State, r.Transfer.Detail = api.TransferFailed, why
	r.save()
	o, owns := r.asOwner()
	if !owns { // it was restored, and has since learnt that it gave the room away before
		return
	}
	guest, ok := r.timeline().Member(r.Transfer.To.ID)
	if ok && guest.Joined == r.Transfer.Guest && r.timeline().NodeCounts()[guest.ID] == 1 {
		o.remove(guest, api.Dropped, "it had joined for a transfer that failed", timeline.NodeActor(r.rs.cfg.Self))
	}
	o.flushOutbox()
	r.tx.OnCommit(r.rs.expirer.due.Raise)
}

// transferRun gives one room away, in one attempt.
type transferRun struct {
	rs     *Rooms
	id     string
	t      transfer
	sent   time.Time       // when the new owner last took events that it lacked
	copied map[string]bool // the messages whose files the new owner has
	joined bool            // the new owner is known to have a link
}

// errSuperseded ends an attempt that the stored record no longer describes.
var errSuperseded = api.Errorf(api.Conflict, "the transfer has ended")

// give takes a transfer through its remaining steps.
func (tr transferRunner) give(ctx context.Context, id string) {
	run := &transferRun{rs: tr.rs, id: id, sent: time.Now(), copied: map[string]bool{}}
	for ctx.Err() == nil {
		over := false
		err := tr.rs.view(id, func(r room) error {
			// A later attempt gets a run of its own, once this one's peer has been told.
			if over = r.Transfer == nil || run.t.ID != "" && run.t.ID != r.Transfer.ID; !over {
				run.t, over = *r.Transfer, !r.transferring()
			}
			return nil
		})
		if over || api.CodeOf(err) == api.NotFound {
			run.retract(ctx)
			return
		}
		if err == nil {
			err = run.step(ctx)
		}
		hopeless := api.Final(err) || api.CodeOf(err) == api.Corrupt || api.CodeOf(err) == api.Incompatible ||
			run.t.State == api.TransferCopying && time.Since(run.sent) > frozenPatience
		if err == nil || ctx.Err() != nil {
			continue
		}
		unrecorded := run.update(func(r room) error {
			if why := sanitize(err.Error()); hopeless && run.t.State != api.TransferMoved {
				r.abortTransfer(why)
			} else if r.Transfer.Detail != why {
				r.Transfer.Detail = why
				r.save()
			}
			return nil
		})
		if !hopeless || run.t.State == api.TransferMoved || unrecorded != nil && !errors.Is(err, errSuperseded) {
			work.Sleep(ctx, retryPause)
		}
	}
}

func (run *transferRun) step(ctx context.Context) error {
	switch run.t.State {
	case api.TransferCopying:
		return run.copyAndSign(ctx)
	case api.TransferMoved:
		return run.sendHandover(ctx)
	default:
		return run.proposeAndFreeze(ctx)
	}
}

// current refuses to go on with a step that an abort, or a later attempt, has overtaken.
func (run *transferRun) current(fn func(room) error) func(room) error {
	return func(r room) error {
		if r.Transfer == nil || r.Transfer.ID != run.t.ID || r.Transfer.State != run.t.State {
			return errSuperseded
		}
		return fn(r)
	}
}

func (run *transferRun) update(fn func(room) error) error {
	return run.rs.update(run.id, run.current(fn))
}

func (run *transferRun) view(fn func(room) error) error { return run.rs.view(run.id, run.current(fn)) }

// whileFrozen is current for a step that needs the room frozen.
func (run *transferRun) whileFrozen(fn func(frozenOwner) error) func(room) error {
	return run.current(func(r room) error {
		if frozen, ok := r.asFrozen(); ok {
			return fn(frozen)
		}
		return errSuperseded
	})
}

func (run *transferRun) call(ctx context.Context, method string, req, reply any) error {
	return run.rs.cfg.Peers.Call(ctx, run.t.To.ID, method, req, reply)
}

// retract tells the other node that the transfer is off, as soon as that can be reached. If the room is deleted or
// offered anew before then, the question there expires, and the copy goes when that node next follows the room.
func (run *transferRun) retract(ctx context.Context) {
	changes := run.rs.cfg.Store.Watch(api.Change{Topic: api.TopicPeer, ID: run.t.To.ID}, api.Change{Topic: api.TopicRoom, ID: run.id})
	defer changes.Close()
	for run.t.ID != "" && run.t.State != api.TransferMoved {
		near := run.rs.inReach(run.t.To.ID)
		if near && run.tellAborted(ctx) {
			if err := run.update(func(r room) error { r.Transfer.Untold = false; r.save(); return nil }); err == nil {
				return
			}
		}
		superseded := api.Final(run.view(func(room) error { return nil }))
		if superseded || near && !work.Sleep(ctx, retryPause) || !near && changes.Wait(ctx) != nil {
			return
		}
	}
}

// tellAborted lets the other node drop its question and its copy, and reports whether it has answered.
func (run *transferRun) tellAborted(ctx context.Context) bool {
	ctx, cancel := peercall.WhileMoving(ctx, run.rs.cfg.Peers, run.t.To.ID, patience)
	defer cancel()
	err := run.call(ctx, methodPropose, proposal{transferRef: transferRef{run.id, run.t.ID}, Abort: true}, new(bool))
	return err == nil || api.Final(err)
}

func (run *transferRun) proposeAndFreeze(ctx context.Context) error {
	req := proposal{transferRef: transferRef{run.id, run.t.ID}, Joined: run.joined}
	if err := run.view(func(r room) error {
		req.Name, req.Nodes, req.Messages, req.Era = r.Name, r.timeline().Nodes(), r.timeline().Head().Messages, r.Era
		req.FileBytes = uint64(run.rs.cfg.Files.Size(r.tx, r.ID))
		return nil
	}); err != nil {
		return err
	}
	var allowed, frozen bool
	if err := run.call(ctx, methodPropose, req, &allowed); err != nil {
		return err
	}
	if allowed && !run.joined {
		return run.inviteNewOwner(ctx)
	}
	if allowed {
		if err := run.copyFiles(ctx); err != nil {
			return err
		}
	}
	err := run.update(func(r room) error {
		switch o, direct := r.direct(); {
		case !allowed && run.t.State != api.TransferHeld:
			r.Transfer.State = api.TransferHeld
			r.Transfer.Detail = "waiting for the person on " + run.t.To.Name + " to allow it; there, run `dshnode approval list`"
			r.save()
		case allowed && direct && o.atRest() && slices.Equal(r.timeline().Nodes(), req.Nodes):
			frozen = true
			o.freeze()
		}
		return nil
	})
	if run.sent = time.Now(); err == nil && !frozen {
		work.Sleep(ctx, retryPause/4)
	}
	return err
}

// inviteNewOwner makes sure that a new owner which has agreed is in the room.
func (run *transferRun) inviteNewOwner(ctx context.Context) error {
	peer, _ := run.rs.cfg.Peers.Peer(run.t.To.ID)
	_, err := run.rs.invite(ctx, peer, func(tx *store.Tx) (in invitation, req inviteRequest, err error) {
		err = run.rs.within(run.id, run.current(func(r room) error {
			o, err := r.inviter(api.Caller{}, peer)
			if err != nil {
				return err
			}
			newcomer := r.timeline().NodeCounts()[peer.ID] == 0
			if in, req, err = o.openInvitation(timeline.NodeActor(run.rs.cfg.Self), peer, nil, ""); err == nil && newcomer {
				r.amend(func(rec *record) { rec.Transfer.Guest = in.Guest.Joined })
			}
			return err
		}))(tx)
		return in, req, err
	})
	run.joined = err == nil
	return err
}

// atRest reports whether the room has no change under way that a copy would cut in two.
func (r owner) atRest() bool {
	for range store.Keys(r.tx, store.Range{Prefix: invitations.Str(r.ID)}) {
		return false
	}
	for range store.Keys(r.tx, store.Range{Prefix: jobTable.Str(r.ID)}) {
		return false
	}
	return true
}

// freeze makes the room a frozenOwner from the next transaction on. It also gives this node the capability
// that it will need as a link.
func (r owner) freeze() {
	r.rs.cfg.Approvals.Cancel(r.tx, r.heldCounts().Approval) // whoever owns the room next asks again
	s, _ := r.memberNode(r.self())
	s.Capability, s.Members, s.Linked = rand.Text(), 0, true
	for _, m := range r.timeline().Members() {
		if m.Node.ID == r.self() {
			s.Members++
		}
	}
	r.putMemberNode(r.self(), s)
	r.Transfer.State, r.Transfer.Detail, r.Transfer.Total = api.TransferCopying, "", r.timeline().Head().Seq
	r.save()
}

func (run *transferRun) copyAndSign(ctx context.Context) error {
	var (
		theirs timeline.Head
		cursor = ownerStateCursor{}
		open   int
	)
	if err := run.copyFiles(ctx); err != nil {
		return err
	}
	// The first call carries nothing, and learns how far an earlier run came.
	for req := (copyRequest{transferRef: transferRef{run.id, run.t.ID}}); ; {
		before := theirs.Seq
		if err := run.call(ctx, methodCopy, req, &theirs); err != nil {
			return err
		}
		if len(req.Events) > 0 && theirs.Seq <= before || theirs.Seq > run.t.Total {
			return api.Errorf(api.Corrupt, "%s did not take the room's events in order", run.t.To.Name)
		}
		if theirs.Seq > run.t.Copied {
			run.sent, run.t.Copied = time.Now(), theirs.Seq
		}
		if req.Last {
			break
		}
		req = copyRequest{transferRef: req.transferRef}
		err := run.rs.view(run.id, run.whileFrozen(func(r frozenOwner) error {
			if req.Events = r.timeline().EventsAfter(theirs.Seq, run.t.Total); len(req.Events) == 0 {
				req.State, req.Last = r.statePage(cursor)
				req.Restores, open = r.Restores, open+len(req.State.Open)
			}
			return nil
		}))
		if err == nil {
			err = run.update(func(r room) error { r.Transfer.Copied, r.Transfer.Detail = theirs.Seq, ""; r.save(); return nil })
		}
		if err != nil {
			return err
		}
	}
	return run.rs.update(run.id, run.whileFrozen(func(r frozenOwner) error { return r.handOver(theirs, open) }))
}

// handOver signs the room over to the node whose copy has the head theirs, and makes this node a link.
func (r frozenOwner) handOver(theirs timeline.Head, open int) (err error) {
	earlier, h := r.handovers(), r.timeline().Head()
	next := timeline.Handover{Epoch: len(earlier) + 1, From: r.rs.cfg.Self, To: r.Transfer.To, Seq: h.Seq, Hash: h.Hash}
	if !next.EndsAt(theirs) {
		return api.Errorf(api.Corrupt, "the copy on %s does not match the room", next.To.Name)
	}
	if next.Signature, err = r.rs.cfg.Sign(next.SignedBytes(r.ID)); err != nil {
		return err
	}
	r.tx.Put(handovers.Str(r.ID), append(earlier, next))
	r.Transfer.State = api.TransferMoved
	r.stepDown(next.To, open)
	return nil
}

// stepDown turns an owner into a replica whose cache is, for now, the whole history. open is how many
// of its deliveries have not ended.
func (r ownedRoom) stepDown(to api.NodeRef, open int) replica {
	r.endPasses(Gate.DismissMovedGuest)
	r.tx.Put(formerNodes.Str(r.ID), r.timeline().NodeCounts())
	r.Budget.Track(r.tx, -open)
	h := r.timeline().Head()
	h.Cached, h.Taken = int(h.Messages), r.queue(r.self()).Sent
	self, _ := r.memberNode(r.self())

	link := replica(r)
	link.Owner, link.Capability, link.Restores, link.Draining, link.Announce = to, self.Capability, nil, false, false
	link.cache().SetHead(h)
	link.countLinks(1)
	link.save()
	r.tx.OnCommit(func() { r.rs.replicators.replace(link.record); r.rs.jobs.Wake() })
	return link
}

// sendHandover sends the signed handover until the new owner has it. Only then does the copy here shrink.
func (run *transferRun) sendHandover(ctx context.Context) error {
	req := handoverRequest{Room: run.id}
	if err := run.view(func(r room) error { req.Handovers = upToLast(r.handovers(), run.rs.signedHere); return nil }); err != nil {
		return err
	}
	var theirs []timeline.Handover
	if err := run.call(ctx, methodHandover, req, &theirs); err != nil {
		return err
	}
	if len(theirs) < len(req.Handovers) {
		return api.Errorf(api.Conflict, "%s no longer has its copy of the room", run.t.To.Name)
	}
	return run.update(func(r room) error {
		r.Transfer = nil
		r.save()
		r.start(job{Kind: jobDeleteOwnerRows, Subject: r.Prefix})
		r.start(job{Kind: jobTrim})
		r.rs.cfg.Files.Review(r.tx)
		r.tx.OnCommit(func() { r.rs.replicators.retry(r.ID) })
		return nil
	})
}
