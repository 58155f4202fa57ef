package room

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// query is a question about a room that changes nothing. The same function answers it from an
// owner's whole history, for the owner or for a link, and from a link's cache.
type query[Req, Resp any] struct {
	method string
	answer func(room, Req) (Resp, error)
}

type question[Req any] struct {
	credential
	Ask Req `json:"ask"`
}

func (q query[Req, Resp]) serve(ps peerServer) {
	rs := ps.rs
	rs.cfg.Peers.Handle(q.method, rs.answers.Around(peercall.Serve(func(_ context.Context, from api.Peer, req question[Req]) (Resp, error) {
		return store.Read(rs.cfg.Store, func(tx *store.Tx) (none Resp, _ error) {
			r, err := ps.authorizeMember(tx, from, req.credential)
			if err != nil {
				return none, err
			}
			return q.answer(r.room, req.Ask)
		})
	})))
}

// ask puts the question to the room's owner, here or elsewhere, for a user who is waiting.
func (q query[Req, Resp]) ask(ctx context.Context, rs *Rooms, rec record, req Req) (resp Resp, err error) {
	if rs.owns(rec) {
		return q.here(rs, rec, req)
	}
	if _, paired := rs.cfg.Peers.Peer(rec.Owner.ID); !paired {
		return resp, rs.view(rec.ID, func(r room) error {
			return api.Errorf(api.NotFound, "%s is not a peer of this node; %s", r.Owner.Name, r.ownerHint())
		})
	}
	ctx, cancel := peercall.WhileMoving(ctx, rs.cfg.Peers, rec.Owner.ID, patience)
	defer cancel()
	err = rs.cfg.Peers.Call(ctx, rec.Owner.ID, q.method, question[Req]{rec.credential(), req}, &resp)
	return resp, err
}

func (rs *Rooms) owns(rec record) bool { return rec.Owner.ID == rs.cfg.Self.ID }

// here answers from what this node has.
func (q query[Req, Resp]) here(rs *Rooms, rec record, req Req) (resp Resp, err error) {
	err = rs.view(rec.ID, func(r room) (err error) { resp, err = q.answer(r, req); return err })
	return resp, err
}

var (
	readQuery = query[timeline.PageRequest, api.Page]{methodRead, func(r room, req timeline.PageRequest) (api.Page, error) {
		return r.page(req), nil
	}}
	messageQuery = query[string, api.Message]{methodMessage, func(r room, id string) (api.Message, error) {
		if m, ok := r.timeline().MessageByID(id); ok {
			return r.reader().Show(m), nil
		}
		return api.Message{}, timeline.NoSuchMessage(id)
	}}
	matchQuery = query[timeline.Shorthand, []string]{methodMatch, func(r room, s timeline.Shorthand) ([]string, error) {
		return r.timeline().Matches(s)
	}}
	outcomeQuery = query[timeline.OutcomeRequest, api.Outcome]{methodOutcome, func(r room, req timeline.OutcomeRequest) (api.Outcome, error) {
		return r.reader().Outcome(req)
	}}
	tasksQuery = query[timeline.TasksRequest, api.TaskPage]{methodTasks, func(r room, req timeline.TasksRequest) (api.TaskPage, error) {
		return r.reader().Tasks(req)
	}}
	searchQuery = query[api.Search, api.Page]{methodSearch, func(r room, s api.Search) (api.Page, error) {
		return r.reader().Search(s)
	}}
	auditQuery = query[api.AuditQuery, api.AuditPage]{methodAudit, func(r room, q api.AuditQuery) (api.AuditPage, error) {
		return r.timeline().Audit(q)
	}}
	logQuery = query[logRequest, timeline.LogPage]{methodLog, func(r room, req logRequest) (timeline.LogPage, error) {
		return r.timeline().LogPage(req.After, r.rs.cfg.Sign)
	}}
	bookmarkQuery = query[bookmarkRequest, personBookmark]{methodReading, func(r room, req bookmarkRequest) (personBookmark, error) {
		return r.marks().bookmarkAt(req), nil
	}}
)
