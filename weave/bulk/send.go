package bulk

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"dshnode/node/work"
	"dshnode/weave/wire"
)

// minWrite keeps a window that opens by a few bytes from being spent on as small a packet.
const minWrite = minWindow / 2

// Send sends what open gives, or its error, and then resets the stream. open's context ends when the receiver gives up.
// Send returns only an error of the source's, since the receiver is the one to act on a broken stream.
func Send(ctx context.Context, s Stream, open func(context.Context) (io.ReadCloser, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	out := &sender{ctx: ctx, stream: s, acked: work.NewSignal()}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { defer cancel(); out.readAcks() })
	tasks.Go(func() { <-ctx.Done(); _ = s.Reset() })

	last := seal(kindEnd, make([]byte, headerSize))
	err := out.copyFrom(open)
	if errors.As(err, new(BrokenError)) || ctx.Err() != nil {
		return nil
	} else if err != nil {
		body, _ := wire.Marshal(wire.ErrorFor(err)) // two strings always encode
		last = seal(kindError, append(last, body...))
	}
	if out.write(last) == nil {
		<-ctx.Done() // the receiver hangs up first, or a reset could overtake the last blocks
	}
	return err
}

type sender struct {
	ctx    context.Context
	stream Stream
	acked  work.Signal

	mu     sync.Mutex
	window window
}

func (s *sender) copyFrom(open func(context.Context) (io.ReadCloser, error)) error {
	source, err := open(s.ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	var packer packer
	for buffer := make([]byte, headerSize+blockSize); ; {
		n, readErr := source.Read(buffer[headerSize:])
		if n > 0 {
			block, err := packer.pack(buffer[:headerSize+n])
			if err != nil {
				return err
			}
			if err := s.write(block); err != nil {
				return BrokenError{err}
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// write sends b as fast as the window allows.
func (s *sender) write(b []byte) error {
	for len(b) > 0 {
		n := s.reserve(len(b))
		if n == 0 {
			select {
			case <-s.acked:
				continue
			case <-s.ctx.Done():
				return s.ctx.Err()
			}
		}
		if _, err := s.stream.Write(b[:n]); err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// reserve counts up to most bytes as sent, and returns how many.
func (s *sender) reserve(most int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	n := min(most, s.window.room(now))
	if n < min(most, minWrite) {
		return 0
	}
	s.window.send(now, n)
	return n
}

// readAcks returns when the receiver hangs up, stalls or breaks the protocol.
func (s *sender) readAcks() {
	for count := make([]byte, ackSize); ; s.acked.Raise() {
		_ = s.stream.SetReadDeadline(time.Now().Add(stallLimit)) // fails only where Read will
		if _, err := io.ReadFull(s.stream, count); err != nil {
			return
		}
		s.mu.Lock()
		err := s.window.ack(time.Now(), int64(binary.BigEndian.Uint64(count)))
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}
