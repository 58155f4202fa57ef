package overview

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/usertext"
)

const (
	maxSessions = 100_000 // of one peer
	maxWords    = 4 * api.MaxName
	maxPath     = 1024
)

// vet refuses a peer's list if its ids or states are malformed, and makes its words short and harmless. Whatever it
// says, its sessions are on its own node, under the name that this one knows it by.
func vet(peer api.Peer, o api.Overview) (api.Overview, error) {
	if len(o.Sessions) > maxSessions {
		return api.Overview{}, api.Errorf(api.Limit, "%s lists more than the limit of %d sessions; archive some there", peer.Name, maxSessions)
	}
	for i := range o.Sessions {
		s := &o.Sessions[i]
		if !wellFormed(*s) {
			return api.Overview{}, peercall.Malformed(peer)
		}
		s.Node, s.NodeID, s.Usage = peer.Name, peer.ID, s.Usage.Plausible()
		s.SharesWith = slices.Clone(s.SharesWith[:min(len(s.SharesWith), api.MaxSharers)])
		words := []*string{&s.Title, &s.WaitingFor, &s.Room, &s.LastDid, &s.Engine, &s.Branch, &s.Lead}
		for i := range s.SharesWith {
			words = append(words, &s.SharesWith[i])
		}
		if s.Paused != nil {
			words = append(words, &s.Paused.Reason)
		}
		for _, w := range words {
			*w = usertext.InertExcerpt(*w, maxWords)
		}
		s.Workspace = usertext.InertExcerpt(s.Workspace, maxPath)
	}
	return o, nil
}

func wellFormed(s api.LiveSession) bool {
	states := []api.LiveState{api.LiveRunning, api.LiveWaiting, api.LiveWaking, api.LiveIdle, api.LiveOffline, api.LivePaused}
	emptyOr := func(kind api.IDKind, id string) bool { return id == "" || kind.Valid(id) }
	return api.SessionID.Valid(s.ID) && s.Title != "" && !s.Absent && slices.Contains(states, s.State) &&
		emptyOr(api.ApprovalID, s.Approval) && emptyOr(api.RoomID, s.RoomID) && emptyOr(api.MessageID, s.Task) && emptyOr(api.SessionID, s.StartedBy) &&
		min(int64(s.Inbox), s.MaxTokens, s.Spent) >= 0
}
