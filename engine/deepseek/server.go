package deepseek

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
)

const maxPause = 10 * time.Second

// server is the model's endpoint.
type server struct {
	base, key           string
	transport           *http.Transport
	retries             int
	firstPause, silence time.Duration
}

// answer is one whole message of the model's.
type answer struct {
	message
	tokens api.Tokens
}

// complete gets one whole answer, and records its words under label as they come. No tool runs until
// it has one, so asking again repeats nothing.
func (s server) complete(ctx context.Context, r request, t engine.Turn, label string) (a answer, err error) {
	err = s.retry(ctx, t, func() error {
		words := &liveText{record: func(kind api.EntryKind, text string) { t.Record(kind, label, text) }}
		defer words.close()
		d := draft{show: words.add}
		err := s.stream(ctx, r, func(event []byte) error {
			t.Record("", "", "")
			return d.add(event)
		})
		if a.tokens = d.tokens; a.tokens != (api.Tokens{}) {
			t.Spent(a.tokens)
		}
		if err != nil {
			return err
		}
		if a.message, err = d.finish(); err != nil {
			return (&exchange{server: s, status: http.StatusOK}).explain(err)
		}
		return nil
	})
	return a, err
}

// retry calls try again for as long as it has a fault that may pass, within the limits. A usage
// limit becomes an *engine.Limited.
func (s server) retry(ctx context.Context, t engine.Turn, try func() error) error {
	for n := 0; ; n++ {
		err := try()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f, ok := errors.AsType[*fault](err)
		if !ok {
			return err
		}
		if f.kind == limited {
			return &engine.Limited{Until: f.until, Reason: f.Reason, Err: f.Err}
		}
		if f.usedUp && n == s.retries { // so the short wait that it names is not the allowance's
			return &engine.Limited{Reason: f.Reason, Err: f.Err}
		}
		if f.kind != passing || n == s.retries {
			return err
		}
		pause := max(min(s.firstPause<<n, maxPause), f.retryAfter)
		t.Record(api.EntryNotice, "", fmt.Sprintf("%s; trying again in %s", f.Reason, pause))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
