package proc

import (
	"strings"
	"sync"
)

// tailSize is enough for an error and a stack trace.
const tailSize = 8 << 10

// Tail is a writer that keeps only the last few kilobytes: copy a program's stderr to it, to learn
// why the program failed. The zero value is ready, and it is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, b[max(0, len(b)-tailSize):]...)
	t.kept = t.kept[max(0, len(t.kept)-tailSize):]
	return len(b), nil
}

// Take returns what is kept, trimmed and as valid UTF-8, and forgets it.
func (t *Tail) Take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.kept), "\uFFFD")
	t.kept = nil
	return strings.TrimSpace(text)
}
