package client

import (
	"context"
	"crypto/rand"
	"fmt"

	"dshnode/node/api"
)

// submit sends a message whose text and key are in r's body. A missing key becomes a random one,
// which the error names if the message's fate is unknown.
func submit[T any](ctx context.Context, c *Client, r request, text string, with api.Attach, key *string) (T, error) {
	attaches := len(with.Uploads)+len(with.Paths) > 0 || with.Changes
	// Far past the limit the node hangs up before it has read the request, and its reason is lost.
	if err := api.CheckText(text); err != nil && (text != "" || !attaches) {
		var none T
		return none, err
	}
	return keyed[T](ctx, c, r, key)
}

func keyed[T any](ctx context.Context, c *Client, r request, key *string) (T, error) {
	if *key == "" {
		*key = rand.Text()
	}
	answer, err := call[T](ctx, c, r)
	if code := api.CodeOf(err); code == api.Unanswered || code == api.Stopping {
		err = fmt.Errorf("%w; it is safe to send again with the key %q", err, *key)
	}
	return answer, err
}
