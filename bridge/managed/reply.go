package managed

import (
	"context"

	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// reply ends a command's turn that went well, and sends its output to where the message came from. A direct
// reply that doesn't arrive leaves the turn done, and its detail says so: the work was done, and the
// sender's being away is no reason to do it again.
func (ms *Sessions) reply(ctx context.Context, t *turn, text string) inbox.Ending {
	end, w := inbox.Ending{State: api.Done}, t.wake
	if err := api.CheckText(text); err != nil {
		refuseReply(&end, err)
		return end
	}
	who := api.Caller{Session: w.Session}
	request := func(tx *store.Tx) (direct.Request, error) {
		return direct.AnswerTo(tx, inbox.Running(tx, w.Session), api.AutoOutput, text), nil
	}
	peer, paired := ms.cfg.Peers.Peer(w.From.Node.ID)
	switch {
	case w.Room != nil:
		end.Reply = func(tx *store.Tx, end *inbox.Ending) error {
			return refusing(end, ms.cfg.Rooms.Reply(tx, w, t.replyKey, text))
		}
	case w.From.Node.ID == ms.cfg.Self.ID:
		end.Reply = func(tx *store.Tx, end *inbox.Ending) error {
			req, _ := request(tx)
			sent, err := ms.cfg.Direct.SendHere(tx, who, req)
			noteReply(end, sent, err)
			return nil
		}
	case !paired:
		end.Detail = "the reply was not sent: " + inbox.WhyUnpaired
	default:
		var sent api.Sent
		req, err := store.Read(ms.cfg.Store, request)
		if req.Key = t.replyKey; err == nil {
			sent, err = ms.cfg.Direct.SendToPeer(ctx, who, peer, req)
		}
		noteReply(&end, sent, err)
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
