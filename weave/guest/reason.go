package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/quic-go/quic-go"

	"dshnode/node/api"
	"dshnode/weave/address"
	"dshnode/weave/p2p"
)

// AskAgain is the next step for a pass that has ended.
const AskAgain = "ask the room's owner for a new one, from `dshnode room pass new`"

// Why a route failed, where no node gave its reason.
var (
	errSilent    = errors.New("nothing answers")
	errDropped   = errors.New("something hung up before it had proved who it is")
	errRelayShut = errors.New("its relay has not been told of this pass, so the owner is away or no longer uses that relay")
	errRelayCut  = errors.New("its relay can't reach it")
	errShut      = errors.New("the owner hung up on this key")
	errLost      = errors.New("the connection was lost")
	errFull      = errors.New("every place is taken")
)

// decisive reports whether no other route could do better.
func decisive(err error) bool {
	return errors.Is(err, errShut) || errors.Is(err, errFull) || errors.As(err, new(*api.Error))
}

// weight orders the other failures by how much they say.
func weight(err error) int {
	return slices.Index([]error{errSilent, errDropped, errRelayShut, errRelayCut}, err)
}

func isFull(err error) bool {
	if refusal, ok := errors.AsType[*quic.TransportError](err); ok {
		return refusal.ErrorCode == quic.ConnectionRefused
	}
	return api.CodeOf(err) == api.Busy || slices.ContainsFunc([]error{
		p2p.ErrRelayFull,
		&network.ConnError{Remote: true, ErrorCode: network.ConnRateLimited},
		&network.ConnError{Remote: true, ErrorCode: network.ConnResourceLimitExceeded},
		&network.StreamError{Remote: true, ErrorCode: network.StreamRateLimited},
		&network.StreamError{Remote: true, ErrorCode: network.StreamResourceLimitExceeded},
	}, func(full error) bool { return errors.Is(err, full) })
}

// classifyDial sorts a failure that came before the other end had proved who it is.
func classifyDial(err error) error {
	switch {
	case isFull(err):
		return errFull
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE), errors.As(err, new(*quic.ApplicationError)):
		return errDropped
	}
	return errSilent
}

// classify sorts the failure of an opening. Over TCP a gater's refusal looks like any other loss, so both are hungUp.
func classify(err, hungUp error) error {
	switch {
	case isFull(err):
		return errFull
	case errors.As(err, new(*api.Error)):
		return err
	case os.IsTimeout(err), errors.Is(err, context.DeadlineExceeded):
		return errSilent
	}
	return hungUp
}

// explain puts a sorted failure into words for the job's log.
func (c *Conn) explain(ctx context.Context, why error) error {
	p := c.pass
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(why, new(*api.Error)):
		return why
	case errors.Is(why, errFull):
		return api.Errorf(api.Busy, "the room's owner or its relay has had no place for another job for %.0f minutes; run fewer at once", placeTimeout.Minutes())
	case time.Now().After(p.Expires):
		return api.Errorf(api.Revoked, "this pass expired at %s; %s", p.Expires.Format(time.RFC3339), AskAgain)
	case errors.Is(why, errShut):
		return api.Errorf(api.Revoked, "the room's owner doesn't know this pass, which was revoked or is newer than a backup that it was restored from; %s", AskAgain)
	}
	return api.Errorf(api.Unreachable, "the room's owner was not reached: %s; a guest has no outbox, so check that its node is running, and try again", p.where(why))
}

// where says which ways were tried.
func (p Pass) where(why error) string {
	if errors.Is(why, errLost) {
		return why.Error()
	}
	var own, relayed, parts []string
	for _, r := range p.routes() {
		places := &own
		if r.relayed {
			places = &relayed
		}
		if place := address.HostPort(r.addr); !slices.Contains(*places, place) {
			*places = append(*places, place)
		}
	}
	if len(own) > 0 {
		parts = append(parts, "it doesn't answer at "+strings.Join(own, ", "))
	}
	switch {
	case errors.Is(why, errRelayShut), errors.Is(why, errRelayCut):
		parts = append(parts, why.Error())
	case len(relayed) > 0:
		parts = append(parts, fmt.Sprintf("its relay doesn't answer at %s", strings.Join(relayed, ", ")))
	case len(own) == 0:
		return "the pass has no address for it"
	}
	return strings.Join(parts, ", and ")
}
