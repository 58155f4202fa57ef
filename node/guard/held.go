package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/attach"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	heldWrites  = store.Key("n/held/") // session, the write's identity → held
	allowedRows = store.Key("n/due/")  // the same → when it was allowed, until it is done or has failed
	heldHandler = "node.held"

	// MaxHeld bounds the writes of one session that wait for its person.
	MaxHeld = 20
)

// held is a write behind an approval. It is stored with the question, marked as allowed with the
// answer, and deleted only after it has been done.
type held struct {
	Session  string     `json:"session"`
	Identity string     `json:"identity"`
	Write    Write      `json:"write"`
	Approval string     `json:"approval"`
	Detail   string     `json:"detail"`
	Report   bool       `json:"report,omitempty"`  // it ends or hands on the task that its turn worked for, so that task's room sees its approval
	Futile   bool       `json:"futile,omitempty"`  // it was never pinned, so it can only be denied
	Failure  *api.Error `json:"failure,omitempty"` // why the last attempt failed
}

func (h held) key() store.Key { return store.Key("").Str(h.Session).Str(h.Identity) }

// Hold stores a write for the person to decide, and returns the error that tells the agent so.
func (a Agent) Hold(ctx context.Context, w Write) error {
	if err := a.guard.cfg.Store.Update(func(tx *store.Tx) error { a.guard.cfg.Bridge.Withheld(tx, a.Session); return nil }); err != nil {
		return err
	}
	if err := w.check(); err != nil {
		return err
	}
	got, err := a.read(ctx, w)
	if err != nil {
		return err
	}
	why := "only a person can invite another node"
	if a.Confined() {
		why = a.why()
	}
	return a.hold(ctx, w, got, why)
}

// hold is Hold for a write that has been checked, and whose files have been read. It discards those unless it stores them.
func (a Agent) hold(ctx context.Context, w Write, got attach.Attached, why string) error {
	w.Threads = a.Within.Threads
	g, h, stored := a.guard, held{Session: a.Session, Identity: w.identity(), Write: w}, false
	defer func() {
		if !stored {
			g.cfg.Files.Discard(got.Uploads)
		}
	}()
	list, err := got.List()
	if err != nil {
		return err
	}
	plan, err := g.pin(ctx, api.Caller{Session: a.Session}, &h.Write)
	switch intro, text, _ := strings.Cut(plan, "\n"); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && !a.Confined():
		return err
	case err != nil:
		// The reason tells of things outside the confinement, so only the person gets it.
		h.Futile, plan = true, "It can't be done, so deny it: "+usertext.Inert(err.Error())
	case len(got.Uploads) > 0 && text == "":
		plan = intro + "\n" + strings.TrimSuffix(list, "\n")
	case len(got.Uploads) > 0: // the list comes first, where the text can't pass for a part of it
		plan = intro + "\n" + list + "Text:\n" + text
	}
	if err := g.keepFiles(w); err != nil {
		return err
	}
	h.Detail = plan
	var fresh bool
	err = g.cfg.Store.Update(func(tx *store.Tx) error {
		fresh = false
		if _, exists := g.cfg.Bridge.Session(tx, a.Session); !exists {
			return api.Errorf(api.Forbidden, "the session was deleted")
		}
		g.cfg.Bridge.Withheld(tx, a.Session)
		h.Report = h.Write.reports() && !h.Futile && g.cfg.Bridge.ReportHeld(tx, a.Session, h.Write.Step.Task)
		if before, ok := store.Get[held](tx, heldWrites+h.key()); ok {
			h.Approval = before.Approval
			return nil
		}
		if len(slices.Collect(store.Keys(tx, store.Range{Prefix: heldWrites.Str(h.Session)}))) >= MaxHeld {
			return api.Errorf(api.Limit, "nothing was done: this session already has the limit of %d requests waiting for its person, "+
				"who must answer some first", MaxHeld)
		}
		fresh = true
		return g.askAbout(tx, &h)
	})
	if err != nil {
		return err
	}
	stored = fresh
	if got.Warning != "" {
		why += ". Note that " + got.Warning
	}
	return api.Errorf(api.HeldBack, "not done yet: the request to %s is held for this node's person as approval %s, because %s. "+
		"It is stored, and is done once if they allow it. Do not repeat it or try another way; carry on. "+
		"This turn's final answer now stays private, so say that it is waiting with the call for a reply%s",
		w.capability(), h.Approval, why, a.wayOut())
}

func (g *Guard) askAbout(tx *store.Tx, h *held) (err error) {
	detail := h.Detail
	if h.Failure != nil {
		detail = fmt.Sprintf("You allowed this, and it failed: %s\nAllow it to try again, which can't do it twice, or deny it.\n%s",
			usertext.Inert(h.Failure.Message), detail)
	}
	session, _ := g.cfg.Bridge.Session(tx, h.Session)
	a := api.Approval{
		Kind: api.AskWrite, Requester: session.Title, Session: h.Session, Capability: h.Write.capability(), Detail: detail, Futile: h.Futile,
		ForGuest: h.Write.Threads != "",
	}
	if h.Report {
		a.Room, a.Task = h.Write.Room, h.Write.Step.Task
	}
	h.Approval, err = g.cfg.Approvals.Ask(tx, approval.Record{Approval: a, Handler: heldHandler, Subject: h.Identity}, g.cfg.HoldFor)
	tx.Put(heldWrites+h.key(), h)
	return err
}
