package exec

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"dshnode/engine"
	"dshnode/node/api"
)

// maxEntry bounds a transcript entry's raw bytes, and with it the memory that output takes.
const maxEntry = 32 << 10

// record copies a stream to the transcript as it comes. Bytes that aren't UTF-8 become U+FFFD.
func record(t engine.Turn, kind api.EntryKind, r io.Reader) error {
	chunks := bufio.NewScanner(r)
	chunks.Buffer(make([]byte, maxEntry), maxEntry)
	chunks.Split(wholeRunes)
	for chunks.Scan() {
		t.Record(kind, "", strings.ToValidUTF8(chunks.Text(), "\uFFFD"))
	}
	return chunks.Err()
}

// wholeRunes takes all that has arrived, except the start of a character whose rest has not.
func wholeRunes(data []byte, atEOF bool) (advance int, token []byte, err error) {
	n := len(data)
	for i := max(0, n-utf8.UTFMax+1); i < n && !atEOF; i++ {
		if !utf8.FullRune(data[i:]) {
			n = i
		}
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

// reply collects stdout up to the limit of a message. Past it the turn can only fail, so it calls
// tooLong to end the command.
type reply struct {
	text       []byte
	overflowed bool
	tooLong    func()
}

func (r *reply) Write(b []byte) (int, error) {
	if r.overflowed || len(r.text)+len(b) > api.MaxText {
		r.overflowed = true
		r.tooLong()
	} else {
		r.text = append(r.text, b...)
	}
	return len(b), nil
}

func (r *reply) result() (engine.Result, error) {
	switch {
	case !utf8.Valid(r.text):
		return engine.Result{}, &engine.Failure{Reason: "the command's reply is not valid UTF-8"}
	case len(bytes.TrimSpace(r.text)) == 0:
		return engine.Result{}, nil
	}
	return engine.Result{Reply: string(r.text)}, nil
}
