package server

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"dshnode/node/api"
)

const (
	// A pass may post guestBurst times at once, and then once in each guestPace.
	guestBurst = 100
	guestPace  = 2 * time.Second

	// These bound the memory of one pass's requests, each of which may have megabytes.
	guestBodies  = 16
	guestAnswers = 64

	// idleAllowance is how long an allowance is kept without a request. It has long been full again by then.
	idleAllowance = 24 * time.Hour
)

// allowance is what all the jobs of one pass share.
type allowance struct {
	posts           *rate.Limiter
	bodies, answers *semaphore.Weighted
	used            time.Time // guarded by allowances.mu
}

// post counts one, unless that is one too many.
func (a *allowance) post() error {
	if !a.posts.Allow() {
		return api.Errorf(api.Busy, "this pass is over its rate limit of %d posts at once and then one every %s, so nothing was posted; try again later",
			guestBurst, guestPace)
	}
	return nil
}

// allowances has one for each pass that is in use. A restart forgets them.
type allowances struct {
	mu      sync.Mutex
	byGuest map[string]*allowance
}

func (as *allowances) of(guest string) *allowance {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.byGuest[guest]
	if a == nil {
		maps.DeleteFunc(as.byGuest, func(_ string, other *allowance) bool { return time.Since(other.used) > idleAllowance })
		a = &allowance{
			posts:  rate.NewLimiter(rate.Every(guestPace), guestBurst),
			bodies: semaphore.NewWeighted(guestBodies), answers: semaphore.NewWeighted(guestAnswers),
		}
		as.byGuest[guest] = a
	}
	a.used = time.Now()
	return a
}
