package node

import "net/http"

// operation does what a call asks, and returns the answer to encode, or nil for none.
type operation func(*Node, *call) (any, error)

// route is one thing that the API does, and who may ask for it. openapi.yaml describes each.
type route struct {
	method, path string
	right        right
	does         string   // for a refusal: "an agent may not …"
	params       []string // the query parameters that it takes
	op           operation
	// stream takes op's place in a route that writes its own answer. The node doesn't wait for it
	// when it stops. If it returns an error, it has written nothing.
	stream func(*Node, http.ResponseWriter, *http.Request) error
}

func (r route) taking(params ...string) route { r.params = params; return r }

func routes() []route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	op := func(method, path string, who right, does string, op operation) route {
		return route{method: method, path: path, right: who, does: does, op: op}
	}
	stream := func(method, path string, who right, does string, fn func(*Node, http.ResponseWriter, *http.Request) error) route {
		return route{method: method, path: path, right: who, does: does, stream: fn}
	}
	return []route{
		op(get, "/v1/status", anyCaller, "see the status", (*Node).getStatus),
		stream(get, "/v1/openapi.yaml", anyCaller, "read the API's description", (*Node).describe),
		stream(get, "/v1/events", personOnly, "follow every change on the node", (*Node).streamEvents),
		stream(post, "/v1/down", personOnly, "stop the node", (*Node).down),

		op(post, "/v1/tickets", personOnly, "pair", withBody((*Node).newTicket)),
		op(get, "/v1/tickets/{ticket}/peer", personOnly, "pair", (*Node).awaitTicket),
		op(post, "/v1/peers", personOnly, "pair", withBody((*Node).redeem)),
		op(get, "/v1/peers", anyCaller, "list peers", (*Node).listPeers),
		op(post, "/v1/peers/{peer}/allow", personOnly, "change a peer's grants", setGrants(true)),
		op(post, "/v1/peers/{peer}/deny", personOnly, "change a peer's grants", setGrants(false)),
		op(post, "/v1/peers/{peer}/rename", personOnly, "rename a peer", withBody((*Node).renamePeer)),
		op(remove, "/v1/peers/{peer}", personOnly, "unpair", (*Node).removePeer),

		op(get, "/v1/approvals", personOnly, "list approvals", (*Node).listApprovals),
		op(post, "/v1/approvals/{approval}/allow", personOnly, "decide an approval", decide(true)),
		op(post, "/v1/approvals/{approval}/deny", personOnly, "decide an approval", decide(false)),

		op(post, "/v1/sessions", personOnly, "create a session", withBody((*Node).newSession)),
		op(get, "/v1/sessions", anyCaller, "list sessions", (*Node).listSessions).taking("peer", "archived"),
		op(get, "/v1/sessions/{session}/transcript", ownSession, "read the transcript", (*Node).transcript).taking("after", "wait"),
		op(post, "/v1/sessions/{session}/cancel", personOnly, "cancel a turn", (*Node).cancelSession),
		op(post, "/v1/sessions/{session}/retry", personOnly, "retry a turn", (*Node).retrySession),
		op(post, "/v1/sessions/{session}/archive", personOnly, "archive a session", setArchived(true)),
		op(post, "/v1/sessions/{session}/unarchive", personOnly, "unarchive a session", setArchived(false)),
		op(post, "/v1/sessions/{session}/rename", personOnly, "rename a session", withBody((*Node).renameSession)),
		op(post, "/v1/deliveries", anyCaller, "send to a session", withBody((*Node).send)),
		op(get, "/v1/deliveries", anyCaller, "list deliveries", (*Node).listDeliveries).taking("limit"),

		op(post, "/v1/rooms", anyCaller, "create a room", withBody((*Node).createRoom)),
		op(get, "/v1/rooms", anyCaller, "list rooms", (*Node).listRooms),
		op(get, "/v1/rooms/{room}", anyCaller, "see a room", (*Node).showRoom),
		op(remove, "/v1/rooms/{room}", personOnly, "delete a room", (*Node).deleteRoom),
		op(post, "/v1/rooms/{room}/leave", personOnly, "take the node out of a room", (*Node).leaveRoom),
		op(post, "/v1/rooms/{room}/members", anyCaller, "add a member", withBody((*Node).invite)),
		op(remove, "/v1/rooms/{room}/members/{member}", anyCaller, "remove a member", (*Node).removeMember),
		op(post, "/v1/rooms/{room}/messages", anyCaller, "post", withBody((*Node).post)),
		op(get, "/v1/rooms/{room}/messages", anyCaller, "read a room", (*Node).read).taking("after", "before", "limit", "wait"),
		op(get, "/v1/rooms/{room}/messages/{message}/outcome", anyCaller, "follow a message", (*Node).outcome).taking("after", "since", "wait"),
	}
}
