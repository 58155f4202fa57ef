package client

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// SendOutcome returns what has come of a direct message so far.
func (c *Client) SendOutcome(ctx context.Context, f api.FollowSend) (api.SendOutcome, error) {
	query := url.Values{}
	setText(query, "peer", f.Peer)
	setText(query, "as", f.As)
	setNumber(query, "after", f.After)
	setNumber(query, "since", f.Since)
	setWait(query, f.Wait)
	return call[api.SendOutcome](ctx, c, get("/v1/deliveries/{message}/outcome", f.Message).where(query))
}

// WaitForSend is Wait for the direct message that s sent, and whose id this is.
func (c *Client) WaitForSend(ctx context.Context, s api.Send, id string, progress func(api.SendOutcome)) (api.SendOutcome, error) {
	var latest api.SendOutcome
	follow := api.FollowSend{Message: id, Peer: s.Peer, As: s.As, Wait: pollFor}
	for {
		next, err := c.SendOutcome(ctx, follow)
		if err != nil && !Passing(err) {
			return latest, err
		}
		news := err == nil && (next.Stamp != follow.Since || len(next.Replies) > 0 || next.Settled)
		if !news {
			if err := rest(ctx); err != nil {
				return latest, err
			}
			continue
		}
		next.Replies = append(latest.Replies, next.Replies...)
		latest, follow.After, follow.Since = next, next.Cursor, next.Stamp
		if follow.As != "" {
			follow.As = next.From // by id, in case it is renamed meanwhile
		}
		if progress != nil {
			progress(latest)
		}
		if latest.Settled && !latest.More {
			return latest, nil
		}
	}
}

// Replies returns the latest of what the session with this id has sent straight to the person. peer is its node,
// or empty for this one.
func (c *Client) Replies(ctx context.Context, peer, session string) ([]api.Message, error) {
	query := url.Values{"from": {session}}
	setText(query, "peer", peer)
	return call[[]api.Message](ctx, c, get("/v1/replies").where(query))
}
