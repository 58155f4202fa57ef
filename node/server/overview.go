package server

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"dshnode/node/api"
	"dshnode/node/overview"
)

// recently is how old a peer's part of an overview may be, for a caller who asks again and again.
const recently = 900 * time.Millisecond

type ofOverview struct {
	Recent bool   `query:"recent" doc:"Accept what a peer said within the last second. Set it if you poll."`
	Known  uint64 `query:"known" doc:"The edition of the previous answer. If nothing has changed, the list is left out."`
}

func (in ofOverview) maxAge() time.Duration {
	if in.Recent {
		return recently
	}
	return 0
}

func overviewOperation() declaration {
	return declare(Spec{
		ID: "overview", Route: "GET /v1/ps", Does: "see what every session is doing",
		Doc:     "List the live sessions of this node, and of each peer that has given it the grant manage.",
		Answers: ok("A line for each, and one for each of those peers that is offline or silent. A peer that is named lists only its own."),
	}, func(c *call, in ofOverview) (api.Overview, error) {
		var (
			list []api.LiveSession
			err  error
		)
		if c.manager != nil { // a grant is not passed on
			list, err = c.server.board.Own()
		} else {
			list, err = c.server.board.All(c.ctx, in.maxAge())
		}
		return in.answer(list, err)
	}).managed().forPeer(func(c *call, in ofOverview) (api.Overview, error) {
		return in.answer(c.server.board.Of(c.ctx, c.on, in.maxAge()))
	})
}

func (in ofOverview) answer(list []api.LiveSession, err error) (api.Overview, error) {
	if err != nil {
		return api.Overview{}, err
	}
	return overview.Edit(list, in.Known)
}

// askOverview asks a peer as its manager, so that it checks and records that as any other use of the grant.
//
// `ps` shortens the ids of approvals. Without the grant approve the desk would not know of the peer's, and could take the start
// of one for another approval.
func (s *Server) askOverview(ctx context.Context, peer api.NodeRef, known uint64) (api.Overview, error) {
	c := &call{Parts: &s.parts, ctx: ctx, request: &http.Request{Method: http.MethodGet}}
	o, err := runOn[api.Overview](c, peer, "/v1/ps?known="+strconv.FormatUint(known, 10), nil)
	var awaited []string
	for _, line := range o.Sessions {
		if api.ApprovalID.Valid(line.Approval) {
			awaited = append(awaited, line.Approval)
		}
	}
	s.parts.Desk.Seen(peer.ID, awaited)
	return o, err
}
