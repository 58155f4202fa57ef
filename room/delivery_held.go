package room

import (
	"fmt"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

const askedBudget = "room.budget"

// holdReason is why a delivery waits for a person.
type holdReason string

const (
	notHeld       holdReason = ""
	heldForInvite holdReason = "invite" // the member's invitation has not been approved
	heldForBudget holdReason = "budget" // agents have used up the room's wake budget
)

// heldCounts counts a room's held deliveries.
type heldCounts struct {
	All      int    `json:"all"`
	Budget   int    `json:"budget"`
	Approval string `json:"approval,omitempty"` // the open question about the budget
}

func (r ownedRoom) heldCounts() heldCounts {
	h, _ := store.Get[heldCounts](r.tx, r.key(heldTotals))
	return h
}

// holdFor decides whether author may wake m now, and if so spends one wake of the budget.
func (r deliverer) holdFor(author api.Member, m timeline.Member) holdReason {
	switch {
	case m.State == api.MemberHeld:
		return heldForInvite
	case author.Kind == api.KindSession && !r.Budget.Spend(r.tx, r.rs.cfg.WakeBudget):
		return heldForBudget
	}
	return notHeld
}

// recipient says what a delivery to m waits for, and what would end the wait.
func (r deliverer) recipient(m timeline.Member, h holdReason) timeline.Recipient {
	// A broadcast stores the detail twice for each member, in one transaction.
	const nameBytes = 64
	node, ownerName := usertext.Excerpt(m.Node.Name, nameBytes), usertext.Excerpt(r.Owner.Name, nameBytes)
	switch h {
	case heldForInvite:
		return timeline.Recipient{ID: m.ID, State: api.Held, Detail: fmt.Sprintf("waiting for the person on %s to approve its invitation", node)}
	case heldForBudget:
		return timeline.Recipient{ID: m.ID, State: api.Held, Detail: fmt.Sprintf("the wake budget is used up; the person on %s can approve more", ownerName)}
	}
	if r.absence(m.Node.ID) != "" { // stored, because a link can't tell whether another link is there
		return timeline.Recipient{ID: m.ID, State: api.Pending, Detail: fmt.Sprintf("waiting for %s to come back online", node)}
	}
	return timeline.Recipient{ID: m.ID, State: api.Pending, Detail: fmt.Sprintf("on its way to %s", node)}
}

// checkHeldLimit refuses a post that could take the room past its limit of held deliveries.
func (r deliverer) checkHeldLimit(author api.Member, woken []timeline.Member) error {
	mayHold := author.Kind == api.KindSession ||
		slices.ContainsFunc(woken, func(m timeline.Member) bool { return m.State == api.MemberHeld })
	if len(woken) > 0 && mayHold && r.heldCounts().All+len(woken) > api.MaxQueue {
		return api.Errorf(api.Limit, "room %q is at its limit of %d held deliveries; their approvals must be answered first",
			r.Name, api.MaxQueue)
	}
	return nil
}

// recountHeld keeps the counts, and the budget's queue, as the reason for holding a delivery changes.
func (r deliverer) recountHeld(seq uint64, to string, from, next holdReason) {
	if from == next {
		return
	}
	h, key := r.heldCounts(), r.key(overBudget).Num(seq).Str(to)
	if from == notHeld {
		h.All++
	} else if next == notHeld {
		h.All--
	}
	if from == heldForBudget {
		h.Budget--
		r.tx.Delete(key)
	} else if next == heldForBudget {
		h.Budget++
		r.tx.Put(key, nothing)
	}
	r.tx.Put(r.key(heldTotals), h)
	if h.Budget == 0 && h.Approval != "" {
		r.rs.cfg.Approvals.Cancel(r.tx, h.Approval)
	} else if next == heldForBudget {
		r.askForBudget()
	}
}

// askForBudget makes sure that whatever the budget holds waits behind one open approval.
func (r deliverer) askForBudget() {
	h := r.heldCounts()
	if h.Budget == 0 || h.Approval != "" {
		return
	}
	limit := r.rs.cfg.WakeBudget
	id, err := r.rs.cfg.Approvals.Ask(r.tx, approval.Record{
		Handler: askedBudget,
		Approval: api.Approval{
			Kind: api.AskBudget, Room: r.ID, Requester: r.Name,
			Capability: fmt.Sprintf("let agents wake each other %d more times", limit),
			Detail: fmt.Sprintf("Agents in room %q have woken each other %d times with no word from a person. "+
				"Allowing goes on where they stopped; denying rejects the messages that wait.", r.Name, limit),
		},
	}, r.rs.cfg.DeliveryTTL)
	r.tx.Fail(err)
	h.Approval = id
	r.tx.Put(r.key(heldTotals), h)
}

func (r ownedRoom) budgetAnswered(a approval.Record) {
	h := r.heldCounts()
	h.Approval = ""
	r.tx.Put(r.key(heldTotals), h)
	j := job{Kind: jobRelease, UpTo: r.timeline().Head().Seq}
	switch a.State {
	case api.ApprovalAllowed:
		r.Budget.Reset(r.tx)
	case api.ApprovalDenied:
		j.State, j.Why = api.Rejected, a.DecidedBy+" declined to extend the wake budget"
	case api.ApprovalExpired:
		j.State, j.Why = api.Expired, "nobody extended the wake budget in time"
	default:
		return
	}
	r.start(j)
}

// release lets go of what the budget holds, oldest first: into j.State if there is one, and
// otherwise to its recipients for as long as the budget lasts.
func (r deliverer) release(j *job) bool {
	defer r.dispatch()
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(overBudget), From: j.From}) {
		if r.tx.Full() {
			j.From = key
			return false
		}
		seq, rest := key.CutNum()
		to, _ := rest.CutStr()
		m, present := r.timeline().Member(to)
		if !present || m.Joined > seq {
			continue // it is being dropped
		}
		if j.State != "" && seq <= j.UpTo {
			r.end(seq, to, j.State, j.Why, api.StoppedByBudget)
			continue
		}
		if j.State != "" || !r.Budget.Spend(r.tx, r.rs.cfg.WakeBudget) {
			break
		}
		r.resume(seq, m, notHeld)
	}
	r.askForBudget()
	return true
}

// admitHeld lets go of what waited for a member's invitation.
func (r deliverer) admitHeld(j *job) bool {
	m, present := r.timeline().Member(j.Subject)
	return !present || r.eachOpenOf(j, func(seq uint64, t tracking) {
		if t.Hold == heldForInvite && seq > m.Joined {
			msg, _ := r.timeline().Message(seq)
			r.resume(seq, m, r.holdFor(msg.Author, m))
		}
	})
}

// resume offers a held delivery to its node, or holds it for another reason.
func (r deliverer) resume(seq uint64, m timeline.Member, h holdReason) {
	to := r.recipient(m, h)
	r.update(timeline.DeliveryChanged{Seq: seq, To: m.ID, State: to.State, Detail: to.Detail}, tracking{Node: m.Node.ID, Hold: h})
}
