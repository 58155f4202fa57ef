package claudecode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"dshnode/engine"
	"dshnode/engine/quota"
)

const (
	usageLimit = "Claude Code reached its usage limit"
	toldToWait = "Claude Code's model server told it to wait for a long time"
)

// allowance is a subscription's state, as of the latest request.
type allowance struct {
	Status   string
	ResetsAt int64
}

// limit returns the limit that a failed result reports, or nil.
func (t *turn) limit(e event) *engine.Limited {
	said := errors.New(e.Result)
	throttled := t.apiError == "rate_limit" || e.Status == http.StatusTooManyRequests
	switch until, lasting := quota.Lasting(e.Result); {
	case throttled && t.allowance.Status == "rejected" && t.allowance.ResetsAt != 0: // a passing 429 is a rejection with no end
		resets := quota.Believable(time.Unix(t.allowance.ResetsAt, 0), time.Now())
		return &engine.Limited{Until: cmp.Or(resets, until), Reason: usageLimit, Err: said}
	case t.apiError == "billing_error", e.Status == http.StatusPaymentRequired, t.apiError != "" && quota.NoCredit(e.Result):
		return &engine.Limited{Reason: "Claude Code's account is out of credit", Err: said}
	case t.apiError != "" && (lasting || quota.UsedUp(e.Result)):
		return &engine.Limited{Until: until, Reason: usageLimit, Err: said}
	case throttled && !t.outOfRetries: // it gives up early only on a long Retry-After, and doesn't pass that on
		return &engine.Limited{Until: until, Reason: toldToWait, Err: said}
	}
	return nil
}

// longRetry returns a limit if Claude Code is about to sleep for longer than a turn waits.
func longRetry(e event) error {
	now := time.Now()
	if e.RetryDelay <= float64(quota.Patience.Milliseconds()) {
		return nil
	}
	until := quota.Believable(now.Add(time.Duration(e.RetryDelay)*time.Millisecond), now)
	return &engine.Limited{Until: until, Reason: toldToWait, Err: fmt.Errorf("HTTP %d", e.RetryStatus)}
}
