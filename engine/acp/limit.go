package acp

import (
	"cmp"
	"errors"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/quota"
)

// quotaExceeded is the error code of Codex's and Claude's adapters. Other programs may mean anything by it.
const quotaExceeded = -32003

// limitIn returns the limit for which a program gave up with err, or nil.
func (d driver) limitIn(err error) *engine.Limited {
	said := err.Error()
	until, lasting := quota.Lasting(said)
	answer, ok := errors.AsType[*sdk.RequestError](err)
	coded := ok && answer.Code == quotaExceeded && strings.Contains(said, "limit")
	if !lasting && !coded && !quota.UsedUp(said) {
		return nil
	}
	return d.limited(until, err)
}

func (d driver) limited(until time.Time, err error) *engine.Limited {
	reason := " reached its model's usage limit"
	if quota.NoCredit(err.Error()) {
		reason = "'s account is out of credit"
	}
	return &engine.Limited{Until: until, Reason: d.name + reason, Err: err}
}

// retrying stops the turn if the error after which the program means to ask again, at next, won't pass soon.
// The caller holds t.mu.
func (t *turn) retrying(said string, next time.Time) {
	until, lasting := quota.Lasting(said)
	if quota.Far(next) {
		until, lasting = cmp.Or(quota.Believable(next, time.Now()), until), true
	}
	if lasting {
		t.stopAt(t.driver.limited(until, errors.New(said)))
	}
}

// stopAt ends the turn for a limit. The caller holds t.mu.
func (t *turn) stopAt(limit *engine.Limited) {
	if !t.ended && t.limit == nil {
		t.limit, t.health.mustStop = limit, true
		t.cancel()
	}
}

// watchRetries follows a program's own retries. One that doesn't say how long it will sleep has met a limit once its
// model has been silent for longer than a turn waits. The caller holds t.mu.
func (t *turn) watchRetries(u sdk.SessionUpdate) {
	said, unknownWait := t.driver.retry(u)
	if said == "" && u.SessionInfoUpdate != nil { // no sign of the model
		return
	}
	if t.asleep != nil {
		t.asleep.Stop()
	}
	if said == "" {
		return
	}
	t.retrying(said, time.Time{})
	if unknownWait {
		t.asleep = time.AfterFunc(t.driver.patience, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.stopAt(t.driver.limited(time.Time{}, errors.New(said)))
		})
	}
}
