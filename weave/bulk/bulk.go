// Package bulk moves the bytes of one fetch over a stream of its own. It owns their blocks, their compression and
// their pace, and knows nothing of how the stream was opened or why the peer is trusted.
//
// It promises that what a receiver writes is a true start of what the sender read; that a transfer takes bounded
// memory, whatever the peer sends; that it ends once nothing moves; and that it queues less than a second of bytes on
// the line, so that calls and heartbeats pass it. docs/protocol.md has the format.
package bulk

import (
	"io"
	"time"
)

// stallLimit is how long a transfer lasts with nothing from the other end.
const stallLimit = 20 * time.Second

// Stream is what carries a transfer. Reset ends it both ways, and interrupts its reads and writes.
type Stream interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error
	Reset() error
}

// BrokenError means that the stream failed, and not the source or the destination of the bytes.
type BrokenError struct{ error }

func (e BrokenError) Unwrap() error { return e.error }
