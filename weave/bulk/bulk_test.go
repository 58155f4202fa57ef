package bulk

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/weave/wire"
)

type pipe struct{ net.Conn }

func (p pipe) Reset() error { return p.Close() }

// line is one way of a path that, like a socket, takes any amount at once. It runs in synctest's time.
type line struct {
	rate    int // bytes a second
	delay   time.Duration
	cutAt   int // the bytes after which it breaks, unless zero
	carried int
	queued  time.Duration // the longest that a byte has waited
}

func (l *line) carry(from, to net.Conn) {
	type packet struct {
		due  time.Time
		body []byte
	}
	packets := make(chan packet, 1<<14)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.body)
		}
	}()
	defer close(packets)
	for free := time.Now(); l.cutAt == 0 || l.carried < l.cutAt; {
		body := make([]byte, 1200)
		n, err := from.Read(body)
		if err != nil {
			return
		}
		wait := max(time.Until(free), 0) + time.Duration(n)*time.Second/time.Duration(l.rate)
		free, l.carried, l.queued = time.Now().Add(wait), l.carried+n, max(l.queued, wait)
		packets <- packet{free.Add(l.delay), body[:n]}
	}
}

// transfer sends source over l, and returns what came and how long that took.
func (l *line) transfer(t *testing.T, source io.Reader) (came []byte, took time.Duration, err error) {
	sender, near := net.Pipe()
	far, receiver := net.Pipe()
	go l.carry(near, far)
	go (&line{rate: l.rate, delay: l.delay}).carry(far, near)
	go func() {
		_ = Send(t.Context(), pipe{sender}, func(context.Context) (io.ReadCloser, error) { return io.NopCloser(source), nil })
	}()
	var into bytes.Buffer
	began := time.Now()
	err = Receive(t.Context(), pipe{receiver}, &into)
	took = time.Since(began)
	time.Sleep(time.Minute) // for the line to empty
	synctest.Wait()
	return into.Bytes(), took, err
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return b
}

func text(size int) (b []byte) {
	for i := 0; len(b) < size; i++ {
		b = fmt.Appendf(b, "step %d passed\n", i)
	}
	return b[:size]
}

func TestALineIsKeptFullAndItsQueueShort(t *testing.T) {
	for _, l := range []line{
		{rate: 16_000, delay: 10 * time.Millisecond},
		{rate: 125_000},
		{rate: 125_000, delay: 50 * time.Millisecond},
		{rate: 125_000, delay: 300 * time.Millisecond},
		{rate: 500_000, delay: 100 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			const seconds = 40 // longer than the limit on a stall
			content := random(seconds * l.rate)
			came, took, err := l.transfer(t, bytes.NewReader(content))
			if err != nil || !bytes.Equal(came, content) || took > seconds*time.Second*9/8 || l.queued > time.Second {
				t.Errorf("over %+v, %d bytes of %d came in %v, with error %v", l, len(came), len(content), took, err)
			}
		})
	}
}

func TestOnlyWhatShrinksIsCompressed(t *testing.T) {
	const size = 8 * blockSize
	for name, c := range map[string]struct {
		content []byte
		most    int
	}{
		"random":            {random(size), size + 100},
		"text":              {text(size), size / 4},
		"text after random": {slices.Concat(random(size), text(4*size)), 3 * size},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := line{rate: 1 << 20}
			if came, _, err := l.transfer(t, bytes.NewReader(c.content)); err != nil || !bytes.Equal(came, c.content) || l.carried > c.most {
				t.Errorf("%s: %d bytes of %d came as %d, with error %v", name, len(came), len(c.content), l.carried, err)
			}
		})
	}
}

func TestRandomBlocksAreSeldomTried(t *testing.T) {
	var p packer
	block, tried := random(headerSize+minPacked), 0
	for range 4096 {
		must.Get(p.pack(block))(t)
		if p.skipped == 0 {
			tried++
		}
	}
	if tried > 100 {
		t.Errorf("%d blocks of 4,096 were tried", tried)
	}
}

func TestAFailedTransferLeavesATrueStart(t *testing.T) {
	for _, content := range [][]byte{random(8 * blockSize), text(64 * blockSize)} {
		synctest.Test(t, func(t *testing.T) {
			came, _, err := (&line{rate: 1 << 20, cutAt: 50_000}).transfer(t, bytes.NewReader(content))
			if !errors.As(err, new(BrokenError)) || len(came) < 49_000 || !bytes.HasPrefix(content, came) {
				t.Errorf("a cut line brought %d bytes, with error %v", len(came), err)
			}
			erased := iotest.ErrReader(api.Errorf(api.NotFound, "erased"))
			came, _, err = (&line{rate: 1 << 20}).transfer(t, io.MultiReader(bytes.NewReader(content), erased))
			if api.CodeOf(err) != api.NotFound || !bytes.Equal(came, content) {
				t.Errorf("a failing source brought %d bytes, with error %v", len(came), err)
			}
		})
	}
}

func TestEachEndGivesUpOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		if err := Receive(t.Context(), pipe{ours}, io.Discard); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the receiver ended with %v", err)
		}
		if got := sendTo(t, func(net.Conn) {}); got != minWindow {
			t.Errorf("%d bytes were sent with no acknowledgement", got)
		}
	})
}

// sendTo sends endless bytes to a receiver that says only what answer does, and returns how many went before it gave up.
func sendTo(t *testing.T, answer func(net.Conn)) int64 {
	ours, theirs := net.Pipe()
	sent := make(chan int64)
	go answer(theirs)
	go func() { n, _ := io.Copy(io.Discard, theirs); sent <- n }()
	must.OK(t, Send(t.Context(), pipe{ours}, func(context.Context) (io.ReadCloser, error) { return io.NopCloser(rand.Reader), nil }))
	return <-sent
}

func TestAFalseCountOpensNoWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := sendTo(t, func(c net.Conn) { _, _ = c.Write(binary.BigEndian.AppendUint64(nil, 1<<30)) }); got > minWindow {
			t.Errorf("%d bytes were sent", got)
		}
	})
}

func TestABadBlockIsRefused(t *testing.T) {
	block := func(k kind, body []byte) []byte { return seal(k, append(make([]byte, headerSize), body...)) }
	encoder := must.Get(zstd.NewWriter(nil, zstd.WithWindowSize(blockSize), zstd.WithEncoderConcurrency(1)))(t)
	var unsized bytes.Buffer
	encoder.Reset(&unsized)
	must.Get(encoder.Write(make([]byte, 100*blockSize)))(t)
	must.OK(t, encoder.Close())
	for name, bad := range map[string][]byte{
		"an unknown kind":         block(kindError+1, nil),
		"too long":                block(kindPlain, make([]byte, blockSize+1)),
		"empty":                   block(kindPlain, nil),
		"not Zstandard":           block(kindPacked, []byte("text")),
		"a byte too many":         block(kindPacked, encoder.EncodeAll(make([]byte, blockSize+1), nil)),
		"a frame with no size":    block(kindPacked, unsized.Bytes()),
		"many frames":             block(kindPacked, bytes.Repeat(encoder.EncodeAll(make([]byte, blockSize), nil), 100)),
		"an error that is no map": block(kindError, []byte{0xff}),
	} {
		ours, theirs := net.Pipe()
		go func() { _, _ = theirs.Write(bad) }()
		var into bytes.Buffer
		if err := Receive(t.Context(), pipe{ours}, &into); !errors.Is(err, wire.ErrGarbled) || into.Len() > 0 {
			t.Errorf("%s gave %d bytes, and the error %v", name, into.Len(), err)
		}
	}
}
