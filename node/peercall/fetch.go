package peercall

import (
	"context"
	"io"

	"dshnode/node/api"
)

// Source answers a fetch from a paired peer with bytes, which are read as fast as the peer takes them, and then closed. Its
// context ends when the peer gives up or is unpaired.
type Source func(ctx context.Context, from api.Peer, decode func(request any) error) (io.ReadCloser, error)

// Offer makes a Source of a typed function.
func Offer[Req any](fn func(context.Context, api.Peer, Req) (io.ReadCloser, error)) Source {
	return func(ctx context.Context, from api.Peer, decode func(any) error) (io.ReadCloser, error) {
		var req Req
		if err := decode(&req); err != nil {
			return nil, err
		}
		return fn(ctx, from, req)
	}
}

// Fetcher moves bulk between peers, on streams of its own, so that calls go on meanwhile.
type Fetcher interface {
	// Fetch writes all that a peer's Source gives to into. A Source's api.Error keeps its code, and an error of into is
	// returned as it is. If the stream breaks or stalls, the error is not api.Final, and what was written is a true start.
	// size is about how much is to come, and only chooses the way.
	Fetch(ctx context.Context, peerID, method string, req any, size int64, into io.Writer) error
	HandleFetch(method string, s Source)
}
