package room

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

// withdrawn erases a message's text. The event that posted it keeps its digest, and so its hash.
type withdrawn struct {
	Seq uint64 `json:"seq"`
	By  string `json:"by"` // a node's name
}

func (withdrawn) kind() kind { return kindWithdrawn }

func (b withdrawn) apply(r room, ev event, _ *head) {
	r.happened(ev, b.tell(ev))
	r.erase(b.Seq)
}

func (b withdrawn) tell(event) api.Happening {
	return api.Happening{Kind: api.Erased, Target: b.Seq, By: b.By}
}

func (r room) erase(seq uint64) {
	if m, ok := r.message(seq); ok {
		m.Text, m.Salt = "", nil
		r.tx.Put(r.key(messages).Num(seq), messageRow{m})
	}
}

// mayWithdraw reports whether the member by, on node, may withdraw a post. A node's person can speak
// as any of its sessions, and so counts as their author.
func (r room) mayWithdraw(node, by string, author api.Member) bool {
	return author.Node.ID == node && (by == author.ID || by == node) || r.rules(node, by)
}

// Withdraw erases a message's text wherever this node can reach, and drops its deliveries that have
// not started. It also discards a queued or refused post. The answer is api.Queued if the owner has
// yet to hear of it.
func (rs *Rooms) Withdraw(ctx context.Context, who api.Caller, ref, messageID string) (api.Message, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Message{}, err
	}
	messageID = strings.TrimSpace(messageID)
	self, by := rs.cfg.Self.ID, cmp.Or(who.Session, rs.cfg.Self.ID)
	shown, lookup := rs.Message(ctx, who, rec.ID, messageID)
	var told uint64
	err = rs.update(rec.ID, func(r room) error {
		number, u, queued := r.queuedByID(messageID)
		refused := !queued && r.tx.Get(r.key(refusals).Str(messageID), &u)
		if lookup != nil && !queued && !refused {
			return lookup
		} else if lookup != nil {
			shown = r.showUnsent(u)
		}
		// The person may also discard another's message that this node kept when the owner lost it.
		if !r.mayWithdraw(self, by, shown.Author) && (lookup == nil || !refused || who.IsAgent()) {
			return api.Errorf(api.Forbidden, "only its author, %s, or the person on %s can withdraw that message", shown.Author.Alias, r.Owner.Name)
		}
		r.forgetRefusal(messageID)
		if queued {
			r.dequeue(number, u, "")
		}
		switch m, committed := r.messageByID(messageID); {
		case committed && r.direct():
			r.withdraw(m, rs.cfg.Self.Name)
		case refused && lookup != nil:
		case r.Cut:
			return r.errEnded()
		default: // even a queued post may have reached the owner, with only the answer lost
			r.notify("", notice{Withdraw: messageID, By: by})
			told = r.box().NoticeTail
		}
		return nil
	})
	if err != nil {
		return api.Message{}, err
	}
	heard := func(r room) bool {
		m, cached := r.messageByID(messageID)
		return r.box().NoticeHead >= told && (!cached || m.withdrawn() || r.Ended != "")
	}
	rs.awaitOwner(ctx, rec.ID, heard)
	shown.Text, shown.State, shown.Detail = "", api.Withdrawn, ""
	err = rs.view(rec.ID, func(r room) error {
		if m, ok := r.messageByID(messageID); ok && m.withdrawn() {
			shown = r.show(m)
		} else if told != 0 && !heard(r) {
			shown.State, shown.Detail = api.Queued, "the room's owner has not answered; it withdraws whatever it has of the message when it does"
		}
		return nil
	})
	return shown, err
}

func (r room) withdraw(m message, by string) {
	if !m.withdrawn() {
		seq := r.append(withdrawn{Seq: m.Seq, By: by})
		r.start(chore{Kind: choreRetract, Subject: m.ID, UpTo: seq})
	}
}

// retract drops a withdrawn message's deliveries, and then has every node that may hold its text
// erase it. A task's text also went out with each hand.
func (r room) retract(c *chore) bool {
	defer r.dispatch()
	m, _ := r.messageByID(c.Subject)
	carriers := []message{m}
	if m.Task != nil && m.Task.Action == api.Offer {
		carriers = append(carriers, r.hands(m)...)
	}
	nodes := []string{r.self()}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(seats)}) {
		if node, _ := key.CutStr(); node != r.self() {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	for _, m := range carriers {
		for _, to := range m.Mentions {
			if t, open := r.tracking(m.Seq, to); open && t.Stop == "" {
				if r.tx.Full() {
					return false
				}
				r.stop(m.Seq, to, t, api.Dropped, "the message was withdrawn")
			}
		}
	}
	for _, m := range carriers {
		for _, node := range nodes {
			if at := store.Key("").Num(m.Seq).Str(node); at > c.From {
				if r.tx.Full() {
					return false
				}
				r.offer(node, offer{Erase: m.ID})
				c.From = at
			}
		}
	}
	return true
}
