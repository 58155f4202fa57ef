package attention

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"dshnode/node/api"
)

// Advise gives each item of the inbox of the node whose the command with which this node's person deals with it.
// Any that an item had is discarded, so a peer's list can't suggest a command of its own.
func (in *Inbox) Advise(items []api.InboxItem, whose api.NodeRef) {
	for i, it := range items {
		items[i] = in.advised(it, whose)
	}
}

// remedy is a command, and the node that must act.
type remedy struct {
	words []string
	on    api.NodeRef
	needs api.Grant // with which another node's person can do it
}

// remedyFor is for an item in the inbox of the node lister. That can clear it, wherever it waits.
func remedyFor(it api.InboxItem, lister api.NodeRef) remedy {
	whose := cmp.Or(it.Node, lister)
	switch {
	case it.Futile:
		return remedy{[]string{"approval", "deny", it.Approval}, it.Node, api.GrantApprove}
	case it.Kind == api.InboxApproval:
		return remedy{[]string{"approval", "allow", it.Approval}, it.Node, api.GrantApprove}
	case it.Kind == api.InboxLost && it.Paired:
		return remedy{[]string{"peer", "remove", it.Lost.ID}, whose, ""}
	case it.Deed.Kind == api.DeedIntroduction, it.Deed.Kind == api.DeedGrant:
		return remedy{it.Deed.Undo(), whose, ""}
	case it.Deed.Undo() != nil:
		return remedy{it.Deed.Undo(), whose, api.GrantManage}
	case it.Kind == api.InboxPaused && it.MaxTokens > 0:
		return remedy{[]string{"session", "resume", it.To.ID, "--max-tokens", strconv.FormatInt(it.MaxTokens, 10)}, whose, api.GrantManage}
	case it.Kind == api.InboxPaused:
		return remedy{[]string{"session", "resume", it.To.ID}, whose, api.GrantManage}
	case it.Kind == api.InboxRefused:
		return remedy{[]string{"room", "withdraw", it.RoomID, it.Message}, whose, api.GrantManage}
	case it.Kind == api.InboxMention:
		return remedy{[]string{"inbox", "read", it.ID}, lister, api.GrantManage}
	case it.Retry:
		return remedy{[]string{"session", "retry", it.To.ID, "--message", it.Message}, it.To.Node, api.GrantManage}
	case it.Kind == api.InboxTask && it.From.Node.ID == whose.ID && it.From.Kind == api.KindSession:
		return remedy{[]string{"task", "cancel", it.RoomID, it.Task, "--as", it.From.ID}, whose, api.GrantManage}
	case it.Kind == api.InboxTask:
		return remedy{[]string{"task", "cancel", it.RoomID, it.Task}, whose, api.GrantManage}
	}
	return remedy{[]string{"inbox", "dismiss", it.ID}, lister, api.GrantManage}
}

func (in *Inbox) advised(it api.InboxItem, whose api.NodeRef) api.InboxItem {
	if whose.ID != in.cfg.Self.ID && it.Kind != api.InboxApproval {
		it.Node = api.NodeRef{} // a peer's list has only its own, whatever it says
	}
	r := remedyFor(it, whose)
	it.Command, it.RunOn, it.Deed.Command = "", "", ""
	for _, word := range r.words {
		if !api.IsPlainWord(word) && !slices.Contains([]string{"--message", "--as", "--max-tokens", "--clear"}, word) {
			return it // only a peer's malformed id could be such a word
		}
	}
	switch peer, paired := in.cfg.Peers.Peer(r.on.ID); {
	case r.on.ID == in.cfg.Self.ID:
	case !paired:
		it.RunOn = r.on.Name
	case !peer.Gave(r.needs), it.Deed.Kind == api.DeedRule && !peer.Gave(api.GrantApprove):
		it.RunOn = peer.Name
	case r.needs == api.GrantManage: // an approval's id finds its node by itself
		r.words = append(r.words, "--peer", in.cfg.Peers.WordFor(peer))
	}
	it.Command = "dshnode " + strings.Join(r.words, " ")
	return it
}
