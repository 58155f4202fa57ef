package bridge

import (
	"fmt"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

const (
	heldQueues = store.Key("b/held/")    // budget → a queue of the deliveries that it holds
	verdicts   = store.Key("b/verdict/") // budget → how its approval ended, until that is carried out
	spokenSeen = store.Key("b/spoken/")  // budget → its sessions' activity.Spoken at the last reset

	budgetHandler = "bridge.budget"
)

func held(budget approval.Budget) queue[uint64] { return queue[uint64](heldQueues.Str(string(budget))) }

// pairBudget is the budget of the conversation between ours, on this node, and theirs, on node. It is
// the same in both directions. An untrusted node counts as one party, or it could get a fresh budget
// by inventing a session.
func (b *Bridge) pairBudget(ours, node, theirs string, trusted bool) approval.Budget {
	if !trusted {
		theirs = node
	}
	one, other := b.cfg.Self.ID+"/"+ours, node+"/"+theirs
	return approval.Budget("pair/" + digest(min(one, other)+" "+max(one, other)))
}

// enqueueSpoken is for a person's message, which restarts the count of every pair that its session
// is in. Each pair notices that at its next wake.
func (b *Bridge) enqueueSpoken(tx *store.Tx, d *delivery) {
	approval.Budget(d.wake.Budget).Reset(tx)
	changeActivity(tx, d.To, func(a *activity) { a.Spoken++ })
	b.enqueue(tx, d)
}

// spend counts one wake between sessions, those of this node being given, unless none is left.
func (b *Bridge) spend(tx *store.Tx, budget approval.Budget, ours ...string) bool {
	var spoken uint64
	for _, id := range ours {
		spoken += activityOf(tx, id).Spoken
	}
	key := spokenSeen.Str(string(budget))
	if before, _ := store.Get[uint64](tx, key); before != spoken {
		tx.Put(key, spoken)
		budget.Reset(tx)
	}
	return budget.Spend(tx, b.cfg.WakeBudget)
}

func (b *Bridge) spendOn(tx *store.Tx, d *delivery) bool {
	if from := d.wake.From; from.Node.ID == b.cfg.Self.ID {
		return b.spend(tx, approval.Budget(d.wake.Budget), d.To, from.ID)
	}
	return b.spend(tx, approval.Budget(d.wake.Budget), d.To)
}

// enqueueCounted is for an agent's message. It is held if the budget is spent, and also if others
// are held, so that none overtakes another.
func (b *Bridge) enqueueCounted(tx *store.Tx, d *delivery) error {
	q := held(approval.Budget(d.wake.Budget))
	switch waiting := q.len(tx); {
	case waiting == 0 && b.spendOn(tx, d):
		b.enqueue(tx, d)
		return nil
	case waiting >= api.MaxQueue:
		b.set(tx, d, api.Rejected, fmt.Sprintf("the limit of %d held messages is reached; a person must answer the approval first", api.MaxQueue))
		return nil
	case waiting == 0:
		if err := b.askForBudget(tx, d); err != nil {
			return err
		}
	}
	q.push(tx, d.number)
	b.set(tx, d, api.Held, fmt.Sprintf(
		"these sessions have used their budget of %d wakes; the person at %s can allow more with `dshnode approval list`",
		b.cfg.WakeBudget, b.cfg.Self.Name))
	return nil
}

func (b *Bridge) askForBudget(tx *store.Tx, d *delivery) error {
	from := d.wake.From
	to, _ := loadSession(tx, d.To)
	r := approval.Record{
		Approval: api.Approval{
			Kind: api.AskBudget, Requester: b.label(from), Session: to.ID,
			Capability: fmt.Sprintf("let %q and %q wake each other %d more times", from.Alias, to.Title, b.cfg.WakeBudget),
			Detail:     "they have used their wake budget with no message from a person; `dshnode session messages` shows what they said",
		},
		Handler: budgetHandler, Subject: d.wake.Budget,
	}
	if from.Node.ID != b.cfg.Self.ID {
		r.Peer = from.Node.ID
	}
	_, err := b.cfg.Approvals.Ask(tx, r, b.cfg.DeliveryTTL)
	return err
}

func (b *Bridge) budgetDecided(tx *store.Tx, r approval.Record) error {
	if r.State == api.ApprovalAllowed {
		approval.Budget(r.Subject).Reset(tx)
	}
	tx.Put(verdicts.Str(r.Subject), r.State)
	b.do(tx, chore{Kind: choreRelease, Subject: r.Subject})
	return nil
}

// release carries out the verdict on a budget's held deliveries, oldest first, and reports whether
// it has finished. Those that one more budget doesn't cover wait for another approval.
func (b *Bridge) release(tx *store.Tx, budget approval.Budget) bool {
	key, q := verdicts.Str(string(budget)), held(budget)
	verdict, decided := store.Get[api.ApprovalState](tx, key)
	if !decided {
		return true
	}
	for at, number := range q.all(tx) {
		if tx.Full() {
			return false
		}
		d := mustLoad(tx, number)
		if verdict != api.ApprovalAllowed {
			q.remove(tx, at)
			b.turnAway(tx, d, verdict)
			continue
		}
		if b.spendOn(tx, d) {
			q.remove(tx, at)
			b.enqueue(tx, d)
			continue
		}
		err := b.askForBudget(tx, d)
		if err == nil {
			break
		}
		q.remove(tx, at)
		b.set(tx, d, api.Rejected, err.Error())
	}
	tx.Delete(key)
	return true
}
