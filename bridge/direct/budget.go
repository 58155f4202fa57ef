package direct

import (
	"cmp"
	"fmt"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/digest"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

const (
	heldQueues   = store.Key("b/held/")    // budget → a queue of the deliveries that it holds
	verdicts     = store.Key("b/verdict/") // budget → how its approval ended, until that is carried out
	peopleCounts = store.Key("b/spoken/")  // budget → its sessions' Activity.FromPeople at the last reset

	budgetHandler = "bridge.budget"
)

func held(budget approval.Budget) inbox.Queue[uint64] {
	return inbox.Queue[uint64](heldQueues.Str(string(budget)))
}

// pairBudget is the budget of the conversation between ours, on this node, and theirs, on node. It is
// the same in both directions. An untrusted node counts as one party, or it could get a fresh budget
// by inventing a session.
func (ds *Sends) pairBudget(tx *store.Tx, ours, node, theirs string, trusted bool) approval.Budget {
	if !trusted {
		theirs = node
	} else if node == ds.cfg.Self.ID {
		theirs = countsAs(tx, theirs)
	}
	one, other := ds.cfg.Self.ID+"/"+countsAs(tx, ours), node+"/"+theirs
	return approval.Budget("pair/" + digest.Of(min(one, other)+" "+max(one, other)))
}

// countsAs returns the session whose budgets one of this node's spends. A worker spends its lead's, so starting one earns no wakes.
// Once the lead is deleted it has its own, which a person can restart.
func countsAs(tx *store.Tx, id string) string {
	s, _ := catalog.Load(tx, id)
	return cmp.Or(catalog.Payer(tx, s).ID, id)
}

// enqueueFromPerson is for a person's message, which restarts the count of every pair that its session
// is in. Each pair notices that at its next wake.
func (ds *Sends) enqueueFromPerson(tx *store.Tx, d *inbox.Delivery) {
	approval.Budget(d.Wake.Budget).Reset(tx)
	if s, ok := catalog.Load(tx, countsAs(tx, d.To)); ok {
		catalog.ChangeActivity(tx, s.ID, func(a *catalog.Activity) { a.FromPeople++ })
	}
	ds.cfg.Inboxes.Enqueue(tx, d)
}

// spend takes one wake from a budget, and reports whether one was left. ours are the pair's sessions on this node.
func (ds *Sends) spend(tx *store.Tx, budget approval.Budget, ours ...string) bool {
	var fromPeople uint64
	for _, id := range ours {
		fromPeople += catalog.ActivityOf(tx, countsAs(tx, id)).FromPeople
	}
	key := peopleCounts.Str(string(budget))
	if before, _ := store.Get[uint64](tx, key); before != fromPeople {
		tx.Put(key, fromPeople)
		budget.Reset(tx)
	}
	return budget.Spend(tx, ds.cfg.WakeBudget)
}

func (ds *Sends) spendOn(tx *store.Tx, d *inbox.Delivery) bool {
	if from := d.Wake.From; from.Node.ID == ds.cfg.Self.ID {
		return ds.spend(tx, approval.Budget(d.Wake.Budget), d.To, from.ID)
	}
	return ds.spend(tx, approval.Budget(d.Wake.Budget), d.To)
}

// enqueueCounted is for an agent's message. It is held if the budget is spent, and also if others
// are held, so that none overtakes another.
func (ds *Sends) enqueueCounted(tx *store.Tx, d *inbox.Delivery) error {
	q := held(approval.Budget(d.Wake.Budget))
	switch waiting := q.Len(tx); {
	case waiting == 0 && ds.spendOn(tx, d):
		ds.cfg.Inboxes.Enqueue(tx, d)
		return nil
	case waiting >= api.MaxQueue:
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, fmt.Sprintf("the limit of %d held messages is reached; a person must answer the approval first", api.MaxQueue))
		return nil
	case waiting == 0:
		if err := ds.askForBudget(tx, d); err != nil {
			return err
		}
	}
	q.Push(tx, d.Number)
	ds.cfg.Inboxes.Set(tx, d, api.Held, fmt.Sprintf(
		"these sessions have used their budget of %d wakes; the person at %s can allow more with `dshnode approval list`",
		ds.cfg.WakeBudget, ds.cfg.Self.Name))
	return nil
}

func (ds *Sends) askForBudget(tx *store.Tx, d *inbox.Delivery) error {
	from := d.Wake.From
	r := approval.Record{
		Approval: api.Approval{
			Kind: api.AskBudget, Requester: ds.cfg.Inboxes.Label(from), Session: d.To,
			Capability: fmt.Sprintf("let %q and %q wake each other %d more times", from.Alias, catalog.TitleOf(tx, d.To), ds.cfg.WakeBudget),
			Detail:     "they have used their wake budget with no message from a person; `dshnode session messages` shows what they said",
		},
		Handler: budgetHandler, Subject: d.Wake.Budget,
	}
	if from.Node.ID != ds.cfg.Self.ID {
		r.Peer = from.Node.ID
	}
	_, err := ds.cfg.Approvals.Ask(tx, r, ds.cfg.DeliveryTTL)
	return err
}

func (ds *Sends) budgetDecided(tx *store.Tx, r approval.Record) error {
	if r.State == api.ApprovalAllowed {
		approval.Budget(r.Subject).Reset(tx)
	}
	tx.Put(verdicts.Str(r.Subject), r.State)
	ds.release(tx, r.Subject)
	return nil
}

// releaseHeld carries out the verdict on a budget's held deliveries, oldest first, and reports whether
// it has finished. Those that one more budget doesn't cover wait for another approval.
func (ds *Sends) releaseHeld(tx *store.Tx, budget approval.Budget) bool {
	key, q := verdicts.Str(string(budget)), held(budget)
	verdict, decided := store.Get[api.ApprovalState](tx, key)
	if !decided {
		return true
	}
	for at, number := range q.All(tx) {
		if tx.Full() {
			return false
		}
		d := inbox.MustLoad(tx, number)
		if verdict != api.ApprovalAllowed {
			q.Remove(tx, at)
			ds.refuseHeld(tx, d, verdict, api.StoppedByBudget)
			continue
		}
		if ds.spendOn(tx, d) {
			q.Remove(tx, at)
			ds.cfg.Inboxes.Enqueue(tx, d)
			continue
		}
		err := ds.askForBudget(tx, d)
		if err == nil {
			break
		}
		q.Remove(tx, at)
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, err.Error())
	}
	tx.Delete(key)
	return true
}
