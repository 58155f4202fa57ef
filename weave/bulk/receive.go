package bulk

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"dshnode/node/work"
	"dshnode/weave/wire"
)

const (
	ackSize = 8
	// ackEvery is the least time between acknowledgements, so that on a fast line each covers many packets.
	ackEvery = 2 * time.Millisecond
)

// Receive writes what the other end sends to into, and then resets the stream. Its error is into's, the source's or a
// BrokenError.
func Receive(ctx context.Context, s Stream, into io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	in := &receiver{stream: s, came: work.NewSignal()}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { in.writeAcks(ctx) })
	tasks.Go(func() { <-ctx.Done(); _ = s.Reset() })

	var unpacker unpacker
	for buffer := make([]byte, blockSize); ; {
		k, body, err := in.next(buffer)
		switch {
		case err != nil && k != kindPlain: // the start of a plain block is worth keeping
			return BrokenError{err}
		case k == kindEnd:
			return nil
		case k == kindError:
			return decodeError(body)
		case k == kindPacked:
			body, err = unpacker.unpack(body)
		}
		if len(body) == 0 {
			return BrokenError{cmp.Or(err, fmt.Errorf("%w: an empty block", wire.ErrGarbled))}
		}
		if _, err := into.Write(body); err != nil {
			return err
		}
		if err != nil {
			return BrokenError{err}
		}
	}
}

func decodeError(body []byte) error {
	var failure wire.Error
	if cbor.Unmarshal(body, &failure) != nil {
		return BrokenError{wire.ErrGarbled}
	}
	return failure.Local()
}

// receiver reads a stream, and tells the sender how much of it has come.
type receiver struct {
	stream Stream
	total  atomic.Int64
	came   work.Signal
}

// next reads a block into buffer. With an error, it returns as much of the body as came.
func (r *receiver) next(buffer []byte) (kind, []byte, error) {
	if _, err := io.ReadFull(r, buffer[:headerSize]); err != nil {
		return 0, nil, err
	}
	k, size, err := parseHeader(buffer)
	if err != nil {
		return 0, nil, err
	}
	n, err := io.ReadFull(r, buffer[:size])
	return k, buffer[:n], err
}

// Read has a deadline of its own each time, so a block may take long on a slow line.
func (r *receiver) Read(b []byte) (int, error) {
	_ = r.stream.SetReadDeadline(time.Now().Add(stallLimit)) // fails only where Read will
	n, err := r.stream.Read(b)
	r.total.Add(int64(n))
	r.came.Raise()
	return n, err
}

// writeAcks leaves a failure for the reader to find.
func (r *receiver) writeAcks(ctx context.Context) {
	for told := int64(0); ; {
		select {
		case <-r.came:
		case <-ctx.Done():
			return
		}
		if total := r.total.Load(); total > told {
			told = total
			if _, err := r.stream.Write(binary.BigEndian.AppendUint64(nil, uint64(total))); err != nil {
				return
			}
			work.Sleep(ctx, ackEvery)
		}
	}
}
