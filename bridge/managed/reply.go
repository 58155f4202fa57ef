package managed

import (
	"context"
	"errors"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

// reply ends a command's turn that went well, and sends its output to where the message came from.
func (ms *Sessions) reply(ctx context.Context, t *turn, text string) (end inbox.Ending) {
	if err := api.CheckText(text); err != nil {
		refuseReply(&end, err)
		return end
	}
	return ms.sendBack(ctx, t, api.AutoOutput, text)
}

// sendBack ends a turn that went well, and sends a model's answer or a command's output to whoever woke it. A direct
// reply that doesn't arrive leaves the turn done, and its detail says so: the work was done, and the
// sender's being away is no reason to do it again.
func (ms *Sessions) sendBack(ctx context.Context, t *turn, kind api.Automatic, text string) inbox.Ending {
	w := t.wake
	if w.Room == nil && w.From.Node.ID != ms.cfg.Self.ID {
		return ms.sendToPeer(ctx, t, kind, text)
	}
	return inbox.Ending{State: api.Done, Reply: func(tx *store.Tx, end *inbox.Ending) error {
		d := inbox.Running(tx, w.Session)
		switch {
		case kind == api.AutoAnswer && staysPrivate(tx, d, end):
		case w.Room == nil:
			sent, err := ms.cfg.Direct.SendHere(tx, api.Caller{Session: w.Session}, direct.AnswerTo(tx, d, kind, text))
			noteReply(end, sent, err)
		case kind == api.AutoAnswer:
			return refusing(end, ms.cfg.Rooms.Answer(tx, w, t.replyKey, text))
		default:
			return refusing(end, ms.cfg.Rooms.Reply(tx, w, t.replyKey, text))
		}
		return nil
	}}
}

// sendToPeer sends at once if it can, so that the text arrives before its turn is seen to end. Only a model's answer is sent later if not.
func (ms *Sessions) sendToPeer(ctx context.Context, t *turn, kind api.Automatic, text string) inbox.Ending {
	var (
		end  = inbox.Ending{State: api.Done}
		who  = api.Caller{Session: t.wake.Session}
		req  direct.Request
		sent api.Sent
	)
	private, err := store.Read(ms.cfg.Store, func(tx *store.Tx) (bool, error) {
		d := inbox.Running(tx, who.Session)
		req = direct.AnswerTo(tx, d, kind, text)
		return kind == api.AutoAnswer && staysPrivate(tx, d, &end), nil
	})
	peer, paired := ms.cfg.Peers.Peer(t.wake.From.Node.ID)
	switch req.Key = t.replyKey; {
	case err != nil:
		noteReply(&end, sent, err)
	case private:
	case !paired:
		end.Detail = "the reply was not sent: " + inbox.WhyUnpaired
	default:
		if sent, err = ms.cfg.Direct.SendToPeer(ctx, who, peer, req); err == nil || api.Final(err) || kind != api.AutoAnswer {
			noteReply(&end, sent, err)
			break
		}
		end.Detail = direct.AnswerOwed
		end.Reply = func(tx *store.Tx, _ *inbox.Ending) error {
			from, err := catalog.Author(tx, ms.cfg.Self, who)
			ms.cfg.Direct.AnswerLater(tx, inbox.Running(tx, who.Session), from, req)
			return err
		}
	}
	return end
}

// refusing fails the turn if the room has refused its reply for good, and returns any other error.
func refusing(end *inbox.Ending, err error) error {
	if !api.Final(err) {
		return err
	}
	refuseReply(end, err)
	return nil
}

// concluding makes a command's turn the answer to the task that woke it. An interrupted turn has
// answered nothing, and leaves the task open.
func (ms *Sessions) concluding(t *turn, end inbox.Ending, result string) inbox.Ending {
	if !t.concludes || end.State == api.Interrupted {
		return end
	}
	end.Reply = func(tx *store.Tx, end *inbox.Ending) error {
		if inbox.Running(tx, t.wake.Session).ReportHeld {
			return ms.leaveOpen(tx, t, end, result)
		}
		if end.State == api.Done {
			err := ms.cfg.Rooms.Conclude(tx, t.wake, t.replyKey, true, result)
			if !api.Final(err) {
				return err
			}
			refuseReply(end, err)
		}
		// If the room refuses this too, the task stays open and shows the failed delivery.
		if err := ms.cfg.Rooms.Conclude(tx, t.wake, t.replyKey, false, inbox.CleanDetail(end.Detail)); !api.Final(err) {
			return err
		}
		return nil
	}
	return end
}

const whyLeftOpen = "its report needed approval"

// exitHeld is the status with which the command line ends when its request is held.
const exitHeld = 3

// endedOnHeldReport reports whether a command has only passed on the status of its own report.
func (ms *Sessions) endedOnHeldReport(t *turn, err error) bool {
	if f, ok := errors.AsType[*engine.Failure](err); !ok || f.Status != exitHeld || !t.concludes {
		return false
	}
	held, _ := store.Read(ms.cfg.Store, func(tx *store.Tx) (bool, error) { return inbox.Running(tx, t.wake.Session).ReportHeld, nil })
	return held
}

// leaveOpen ends the turn of a command whose own report has yet to be allowed. What it printed is an ordinary reply.
func (ms *Sessions) leaveOpen(tx *store.Tx, t *turn, end *inbox.Ending, result string) error {
	if end.State != api.Done {
		return nil
	}
	if end.Detail = whyLeftOpen; strings.TrimSpace(result) == "" {
		return nil
	}
	return refusing(end, ms.cfg.Rooms.Reply(tx, t.wake, t.replyKey, result))
}

func refuseReply(e *inbox.Ending, err error) {
	e.State, e.Detail = api.Failed, "the reply was refused: "+err.Error()
}

// noteReply tells the sender of a failure by its code alone, since an error's text may hold a path.
func noteReply(e *inbox.Ending, sent api.Sent, err error) {
	switch {
	case err != nil:
		e.Detail = "the reply may not have arrived"
		if direct.CertainlyNotTaken(err) {
			e.Detail = "the reply was not sent"
		}
		e.Private = e.Detail + ": " + err.Error()
		e.Detail += " (" + string(api.CodeOf(err)) + "); `dshnode session log` on the session's node has its output"
	case sent.State == api.Rejected:
		e.Detail = "the reply was rejected: " + sent.Detail
	}
}
