package bulk

import (
	"fmt"
	"time"

	"dshnode/weave/wire"
)

const (
	minWindow = 8 << 10
	maxWindow = 4 << 20
	// queueFor is how long a transfer lets its bytes wait on the line.
	queueFor = 150 * time.Millisecond
	// maxRoundTrip bounds what is believed of the first round trip, which may have waited behind other transfers.
	maxRoundTrip = 600 * time.Millisecond
)

// window bounds the bytes that are sent and not yet acknowledged. A transport's own windows and a socket's buffer hold
// many seconds of a slow line, as do routers and relays, and a call would wait behind all that.
//
// It allows what the line has carried in the last round trip and queueFor. So it doubles each round trip while the
// line keeps up, and then settles at a queue of about queueFor, however many transfers share the line.
type window struct {
	sent, acked int64
	began       time.Time     // of the first send
	span        time.Duration // how far back marks go; zero until the first acknowledgement
	marks       []mark        // oldest first
}

// mark is how much had been acknowledged just before a time.
type mark struct {
	at    time.Time
	acked int64
}

// room returns how many bytes may be sent now, which may be negative.
func (w *window) room(now time.Time) int {
	w.expire(now)
	size := int64(minWindow)
	if len(w.marks) > 0 {
		size += w.acked - w.marks[0].acked
	}
	return int(min(size, maxWindow) - (w.sent - w.acked))
}

func (w *window) send(now time.Time, n int) {
	if w.sent == 0 {
		w.began = now
	}
	w.sent += int64(n)
}

// ack takes the receiver's count of all that has come.
func (w *window) ack(now time.Time, total int64) error {
	if total <= w.acked || total > w.sent {
		return fmt.Errorf("%w: a count of %d bytes, after %d of %d", wire.ErrGarbled, total, w.acked, w.sent)
	}
	if w.span == 0 {
		w.span = min(now.Sub(w.began), maxRoundTrip) + queueFor
	}
	w.expire(now)
	if n := len(w.marks); n == 0 || now.Sub(w.marks[n-1].at) >= ackEvery { // a flood of counts adds no more marks
		w.marks = append(w.marks, mark{now, w.acked})
	}
	w.acked = total
	return nil
}

func (w *window) expire(now time.Time) {
	for len(w.marks) > 0 && now.Sub(w.marks[0].at) > w.span {
		w.marks = w.marks[1:]
	}
}
