package weave

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/weave/wire"
)

const askAgain = "run `dshnode pair` on the other node for a new one"

type pairRequest struct {
	Hello  hello  `json:"hello"`
	Secret []byte `json:"secret"`
	Paired bool   `json:"paired,omitempty"` // the sender still has the pairing that its hello names
}

// pairAnswer tells a stranger without a good secret nothing but the error.
type pairAnswer struct {
	Hello *hello      `json:"hello,omitempty"`
	Error *wire.Error `json:"error,omitempty"`

	Room        string `json:"room,omitempty"`        // the id of the room that the ticket was made for
	RoomRefusal string `json:"roomRefusal,omitempty"` // why no invitation to it will follow
}

// maxRoomRefusal is in bytes, and leaves room for the hello in an opening frame.
const maxRoomRefusal = 512

// joining is what pairing alone can say of a ticket's room, or nil if it has none.
func joining(room, refusal string) *api.Joining {
	switch {
	case !api.RoomID.Valid(room):
		return nil
	case refusal != "":
		return &api.Joining{ID: room, State: api.JoiningRefused, Detail: usertext.InertExcerpt(refusal, maxRoomRefusal)}
	}
	return &api.Joining{ID: room, State: api.JoiningPending}
}

// answerPairing is the issuer's side of Redeem.
func (w *Weave) answerPairing(s network.Stream) {
	var req pairRequest
	if wire.ReadOpening(s, &req) != nil {
		return
	}
	id := s.Conn().RemotePeer()
	// Only wrong tickets are counted, so that no number of them keeps out a good one.
	if !w.peers.paired(id) && !w.tickets.unused(ticketID(req.Secret)) && !w.tickets.wrong.Allow() {
		writeLast(s, pairAnswer{Error: wire.ErrorFor(api.Errorf(api.Busy,
			"this ticket isn't open, and the other node is being shown too many such to say why; %s", askAgain))})
		return
	}
	ours := w.greeter.hello()
	answer := pairAnswer{Hello: &ours}
	err := w.updatePairing(id, func(tx *store.Tx, end func() error) (err error) {
		ours.Pairing, err = w.consume(tx, id, req, end)
		spent, _ := store.Get[issued](tx, ticketRows.Str(ticketID(req.Secret)))
		if err == nil {
			answer.Room, answer.RoomRefusal = spent.Room, spent.RoomRefusal
		}
		return err
	})
	switch api.CodeOf(err) {
	case "":
		w.cfg.Log.Info().Stringer("peer", id).Msg("paired")
	case api.Incompatible: // our hello lets the redeemer explain it from its own side
	case api.Forbidden, api.Invalid:
		answer = pairAnswer{Error: wire.ErrorFor(err)}
	default:
		w.cfg.Log.Error().Err(err).Stringer("peer", id).Msg("pairing failed")
		answer = pairAnswer{Error: wire.ErrorFor(err)}
	}
	writeLast(s, answer)
}

// consume uses up a ticket and stores the peer, in one transaction. It returns the pairing's id.
func (w *Weave) consume(tx *store.Tx, id peer.ID, req pairRequest, end func() error) (string, error) {
	t, _ := store.Get[issued](tx, ticketRows.Str(ticketID(req.Secret)))
	r, paired := store.Get[record](tx, peerRows.Str(id.String()))
	goesOn := paired && req.Paired && req.Hello.Pairing == r.Pairing
	// A node that has had a stream got its answer. If it lacks the pairing now, it has ended it.
	unanswered := r.Pairing == t.ID && r.LastSeen.IsZero()
	digest := sha256.Sum256(req.Secret)
	switch {
	case subtle.ConstantTimeCompare(t.Digest, digest[:]) != 1:
		return "", api.Errorf(api.Forbidden, "the other node doesn't know this ticket, which may have expired long ago; %s", askAgain)
	case t.For != "" && t.For != id.String():
		return "", api.Errorf(api.Forbidden, "this ticket was made for another node; %s", askAgain)
	case t.UsedBy == id.String() && (goesOn || unanswered):
		return r.Pairing, nil // the first answer was lost
	case t.UsedBy != "":
		return "", api.Errorf(api.Forbidden, "this ticket has already been used; %s", askAgain)
	case t.Cancelled:
		return "", api.Errorf(api.Forbidden, "this ticket was cancelled; %s", askAgain)
	case !time.Now().Before(t.ExpiresAt):
		return "", api.Errorf(api.Forbidden, "this ticket has expired; %s", askAgain)
	}
	if err := w.greeter.check(&req.Hello); err != nil {
		return "", errBadHello(err)
	}
	if t.For != "" {
		if err := w.checkIntroduction(tx, t.By, t.For, t.Grants); err != nil {
			return "", api.Errorf(api.Forbidden, "this introduction no longer holds; see `dshnode peer list` on the other node")
		}
	}
	if !goesOn {
		if err := end(); err != nil {
			return "", err
		}
		r = record{ID: id.String(), Pairing: t.ID}
	}
	t.UsedBy = id.String()
	if t.Room != "" {
		if err := w.welcome(tx, t.Room, r.ID); err != nil {
			t.RoomRefusal = usertext.Excerpt(err.Error(), maxRoomRefusal)
		}
	}
	tx.Put(ticketRows.Str(t.ID), t)
	w.tickets.close(tx, t.ID)
	r.learn(tx, req.Hello)
	r.IntroducedBy = cmp.Or(r.IntroducedBy, t.By)
	w.peers.trust(tx, &r, api.TrustChange{Paired: true, Introducer: t.By}, t.Grants, true)
	// The redeemer opens the first stream. Until it has stored the answer it would refuse ours.
	w.peers.put(tx, id, r, helloTimeout)
	return r.Pairing, nil
}
