package guest

import (
	"context"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"dshnode/weave/p2p"
	"dshnode/weave/wire"
)

// Protocol is the only one that a guest's key reaches. Its id never changes.
const Protocol protocol.ID = "/dshnode/guest"

// Version is apart from that of the protocol between nodes, so that upgrading a node doesn't break the jobs that post to it.
const Version = 1

// Opening is the first frame of each of a guest's streams.
type Opening struct {
	Version int    `json:"protocol"`
	To      string `json:"to"`              // the owner's id. Any other node takes the stream as its relay
	Check   bool   `json:"check,omitempty"` // the stream ends with the answer
}

// Answer is the first frame in return. After one with no error, the stream is the guest's to use.
type Answer struct {
	Error *wire.Error `json:"error,omitempty"`
}

// open returns a stream that the other end has taken. Its refusal is an api.Error.
func open(ctx context.Context, conn network.MuxedConn, opening Opening) (network.MuxedStream, error) {
	s, err := conn.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	opening.Version = Version
	return s, p2p.Greet(ctx, s, func() error {
		lazy := multistream.NewMSSelect(s, Protocol) // saves a round trip
		if err := wire.WriteOpening(lazy, opening); err != nil {
			return err
		}
		var answer Answer
		if err := wire.ReadOpening(lazy, &answer); err != nil || answer.Error == nil {
			return err
		}
		return answer.Error.Local()
	})
}
