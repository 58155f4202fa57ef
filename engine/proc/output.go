package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxPipe is the most that a pipe can hold, and so the most that an ended program left unread.
const maxPipe = 1 << 20

// output reads one of a program's pipes. Once the program has ended it takes what the pipe holds
// and waits for no more, so a slow reader loses nothing and a stray writer can't keep it open.
type output struct {
	pipe    *os.File
	drained chan struct{} // closed when the reader has reached the end
	once    sync.Once
	late    int // bytes read since the program ended
}

func newOutput(pipe *os.File) *output {
	return &output{pipe: pipe, drained: make(chan struct{})}
}

// end wakes a blocked Read. It can fail only on a closed pipe, which has none.
func (o *output) end() { _ = o.pipe.SetReadDeadline(time.Unix(1, 0)) }

func (o *output) Read(b []byte) (int, error) {
	n, err := o.pipe.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		n, err = o.readLeftover(b)
	}
	if err != nil {
		o.once.Do(func() { close(o.drained) })
	}
	return n, err
}

func (o *output) readLeftover(b []byte) (n int, err error) {
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The descriptor is non-blocking, so an empty pipe answers at once.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) }); err != nil {
		return 0, err
	}
	if n <= 0 || o.late >= maxPipe {
		return 0, io.EOF
	}
	o.late += n
	return n, nil
}
