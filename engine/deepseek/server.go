package deepseek

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"dshnode/engine"
	"dshnode/node/api"
)

const (
	overflow = "the conversation is too long for the model: lower the setting contextTokens"
	maxPause = 10 * time.Second
	// maxRetryAfter is the longest wait that a server may ask for. A turn holds up its session's inbox,
	// so past this it fails at once.
	maxRetryAfter = 2 * time.Minute
)

// server is the model's endpoint.
type server struct {
	base, key           string
	transport           *http.Transport
	retries             int
	firstPause, silence time.Duration
}

// complete gets one whole answer. No tool runs until it has one, so asking again repeats nothing.
func (s server) complete(ctx context.Context, r request, t engine.Turn) (answer, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return answer{}, fmt.Errorf("encode the request: %w", err)
	}
	for try := 0; ; try++ {
		x := &exchange{server: s, request: body}
		a, err := x.run(ctx, func() { t.Record("", "", "") })
		if a.tokens != (api.Tokens{}) {
			t.Spent(a.tokens)
		}
		switch {
		case ctx.Err() != nil:
			return answer{}, ctx.Err()
		case err == nil:
			return a, nil
		}
		reason, passing := x.explain(err)
		pause := max(min(s.firstPause<<try, maxPause), x.retryAfter)
		if !passing || try == s.retries || pause > maxRetryAfter {
			return answer{}, &engine.Failure{Reason: reason, Err: s.withoutKey(err)}
		}
		t.Record(api.EntryNotice, "", fmt.Sprintf("%s; trying again in %s", reason, pause))
		select {
		case <-ctx.Done():
			return answer{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// withoutKey is for servers that quote a key as they refuse it.
func (s server) withoutKey(err error) error {
	text := err.Error()
	if s.key != "" {
		text = strings.ReplaceAll(text, s.key, "[the key]")
	}
	return errors.New(clip(text, 2<<10))
}

// explain gives a reason in our own words, since a room sees it, and says whether it may pass.
func (x *exchange) explain(err error) (reason string, passing bool) {
	var said string
	var refusal *openai.APIError
	if errors.As(err, &refusal) {
		said = strings.ToLower(fmt.Sprint(refusal.Code, " ", refusal.Type, " ", refusal.Message))
	}
	says := func(words ...string) bool {
		for _, w := range words {
			if strings.Contains(said, w) {
				return true
			}
		}
		return false
	}
	switch {
	case x.status == http.StatusUnauthorized, x.status == http.StatusForbidden:
		return fmt.Sprintf("the model's server refused the API key (HTTP %d): set a valid one in the node's environment and restart the node", x.status), false
	case x.status == http.StatusPaymentRequired, says("insufficient_quota", "insufficient balance"):
		return "the account's quota or balance is used up", false
	case x.status == http.StatusTooManyRequests:
		return "the model's server is at its rate limit (HTTP 429)", true
	case x.status == http.StatusRequestEntityTooLarge, says("context_length", "context length", "context size", "context window"):
		return overflow, false
	case x.status == http.StatusRequestTimeout, x.status >= 500:
		return fmt.Sprintf("the model's server failed (HTTP %d)", x.status), true
	case x.status >= 300:
		return fmt.Sprintf("the model's server refused the request (HTTP %d): check the base URL and the model's name", x.status), false
	case errors.Is(err, errSilent):
		return "the model's server timed out", true
	case errors.Is(err, errTooLong):
		return errTooLong.Error(), false
	case x.status == 0:
		return "the model's server could not be reached", true
	case refusal != nil, errors.Is(err, errOverloaded):
		return "the model's server failed in the middle of its answer", true
	case x.broken && x.streaming:
		return "the model's stream was cut before its end", true
	}
	return "the model's server sent something other than a chat-completions stream", true
}
