package managed

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"dshnode/bridge/catalog"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const whyWithheld = "no reply: a write of this turn was held for its person, so its answer stayed private"

// answer ends a model's turn that went well, and sends its final answer to whoever asked, if the prompt said that it would.
func (ms *Sessions) answer(ctx context.Context, t *turn, text string) inbox.Ending {
	end, w := inbox.Ending{State: api.Done}, t.wake
	if !t.prompt.Posts || w.Question() == nil || isSilence(text) {
		return end
	}
	text = ms.fit(text)
	if w.Room == nil && w.From.Node.ID != ms.cfg.Self.ID {
		return ms.answerPeer(ctx, t, text)
	}
	end.Reply = func(tx *store.Tx, end *inbox.Ending) error {
		d := inbox.Running(tx, w.Session)
		switch {
		case staysPrivate(tx, d, end):
		case w.Room == nil:
			sent, err := ms.cfg.Direct.SendHere(tx, api.Caller{Session: w.Session}, direct.AnswerTo(tx, d, api.AutoAnswer, text))
			noteReply(end, sent, err)
		default:
			return refusing(end, ms.cfg.Rooms.Answer(tx, w, t.replyKey, text))
		}
		return nil
	}
	return end
}

// answerPeer sends the answer at once if it can, so that it arrives before its turn is seen to end.
func (ms *Sessions) answerPeer(ctx context.Context, t *turn, text string) inbox.Ending {
	var (
		end  = inbox.Ending{State: api.Done}
		who  = api.Caller{Session: t.wake.Session}
		req  direct.Request
		sent api.Sent
	)
	private, err := store.Read(ms.cfg.Store, func(tx *store.Tx) (bool, error) {
		d := inbox.Running(tx, who.Session)
		req = direct.AnswerTo(tx, d, api.AutoAnswer, text)
		return staysPrivate(tx, d, &end), nil
	})
	peer, paired := ms.cfg.Peers.Peer(t.wake.From.Node.ID)
	switch req.Key = t.replyKey; {
	case err != nil:
		noteReply(&end, sent, err)
	case private:
	case !paired:
		end.Detail = "the reply was not sent: " + inbox.WhyUnpaired
	default:
		if sent, err = ms.cfg.Direct.SendToPeer(ctx, who, peer, req); err == nil || api.Final(err) {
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

// staysPrivate reports whether something during d's turn has ruled its automatic answer out. It says why in end, if the
// asker can't tell.
func staysPrivate(tx *store.Tx, d *inbox.Delivery, end *inbox.Ending) bool {
	if d.Withheld && !d.Spoke {
		end.Detail = whyWithheld
	}
	return d.Spoke || d.Withheld || d.WhyStopped != "" || d.Message.Envelope(tx).Withdrawn
}

// isSilence reports whether an answer is empty, or ends in a line with only the word for silence, however it is dressed.
func isSilence(text string) bool {
	text = strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '`' })
	last := text[strings.LastIndexByte(text, '\n')+1:]
	word := strings.TrimFunc(last, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return text == "" || usertext.Fold(word) == usertext.Fold(api.Silence)
}

// fit makes an answer a valid message. One that is too long ends by saying so.
func (ms *Sessions) fit(text string) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= api.MaxText {
		return text
	}
	mark := fmt.Sprintf("\n\n[dshnode: this answer was cut here, since a message takes at most %d KiB. Ask for the rest, or see `dshnode session log` on %s.]",
		api.MaxText>>10, ms.cfg.Self.Name)
	return usertext.Excerpt(text, api.MaxText-len(mark)) + mark
}
