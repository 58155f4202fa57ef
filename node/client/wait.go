package client

import (
	"context"
	"slices"
	"time"

	"dshnode/node/api"
)

const (
	pollFor = 30 * time.Second
	// pause separates the attempts that bring no news, so that an absent node or owner costs little.
	pause = 100 * time.Millisecond
)

// Wait follows a message until it is settled, and returns its outcome with all of its replies. It
// carries on across restarts of the node. progress, if not nil, sees each outcome on the way, with
// the replies so far. With an error, Wait also returns the latest outcome that it saw.
func (c *Client) Wait(ctx context.Context, room, id string, progress func(api.Outcome)) (api.Outcome, error) {
	var (
		latest api.Outcome
		follow api.Follow
	)
	for {
		next, err := c.outcomeAfter(ctx, room, id, follow)
		if err == nil && next.Settled && follow.After > 0 {
			// The replies gathered earlier show their deliveries as they stood then.
			follow = api.Follow{}
			continue
		}
		switch {
		case err == nil:
			if follow.After > 0 {
				next.Replies = append(latest.Replies, next.Replies...)
			}
			moved := next.Cursor != latest.Cursor
			latest, follow = next, api.Follow{After: lastSeq(next.Replies), Since: next.Cursor, Wait: pollFor}
			if progress != nil {
				progress(latest)
			}
			if latest.Settled {
				return latest, nil
			}
			if moved {
				continue
			}
		case Passing(err):
			follow.Wait = 0 // look at once when the node is back
		default:
			return latest, err
		}
		if err := rest(ctx); err != nil {
			return latest, err
		}
	}
}

// rest waits for one pause, unless ctx ends first.
func rest(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}

// outcomeAfter is Outcome with every page of the replies.
func (c *Client) outcomeAfter(ctx context.Context, room, id string, f api.Follow) (api.Outcome, error) {
	replies := []api.Message{}
	for {
		o, err := c.Outcome(ctx, room, id, f)
		replies = append(replies, o.Replies...)
		if err != nil || !o.More {
			o.Replies = replies
			return o, err
		}
		f = api.Follow{After: lastSeq(replies)}
	}
}

func lastSeq(replies []api.Message) uint64 {
	if len(replies) == 0 {
		return 0
	}
	return replies[len(replies)-1].Seq
}

// Passing reports whether err means only that this node, or the room's owner, is away for now.
func Passing(err error) bool {
	return slices.Contains([]api.Code{api.NoNode, api.Stopping, api.Unanswered, api.Unreachable, api.Busy}, api.CodeOf(err))
}
