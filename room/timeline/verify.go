package timeline

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/v1"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// maxLine fits the longest text with every byte escaped, and a full room's deliveries.
const maxLine = 4 << 20

// Verify reads an export, and needs no node. It gives each event to each, if that is not nil, as
// soon as the chain up to it holds; only a nil error says that the owner signed them.
func Verify(export io.Reader, check Checker, each func(api.Happening) error) (api.Verified, error) {
	v := verifier{check: check, erased: map[uint64]bool{}}
	lines := bufio.NewScanner(transform.NewReader(export, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	number := 0
	for lines.Scan() {
		number++
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		ev, b, err := v.take(lines.Bytes())
		if err != nil && number == 1 && saysCached(lines.Bytes()) {
			return api.Verified{}, api.Errorf(api.Invalid, "this export was made from a link's cache, so it has no seal and can't be verified or replayed")
		} else if err != nil {
			return api.Verified{}, api.Errorf(api.Corrupt, "the export is damaged at line %d: %v", number, err)
		}
		if each != nil && !v.sealed {
			if err := each(ev.happening(b)); err != nil {
				return api.Verified{}, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return api.Verified{}, api.Errorf(api.Corrupt, "the export is damaged at line %d: no event is that long", number+1)
	case err != nil:
		return api.Verified{}, err
	case !v.sealed:
		return api.Verified{}, api.Errorf(api.Corrupt, "the export is cut short: it ends after event %d, without the owner's seal", v.head.Seq)
	}
	v.result.Events, v.result.Head = v.head.Seq, hex.EncodeToString(v.head.Hash)
	return v.result, nil
}

// saysCached reports whether a line is the first of a cached export.
func saysCached(raw []byte) bool {
	var head struct{ Cached bool }
	return json.Unmarshal(raw, &head) == nil && head.Cached
}

type verifier struct {
	check  Checker
	head   Head
	erased map[uint64]bool // messages without their text, until the event that withdraws them
	sealed bool
	result api.Verified
}

func (v *verifier) take(raw []byte) (Event, Body, error) {
	var l line
	strict := json.NewDecoder(bytes.NewReader(raw))
	strict.DisallowUnknownFields()
	switch err := strict.Decode(&l); {
	case err != nil || strict.More():
		return Event{}, nil, errors.New("it is not a line of a JSON Lines export of a room")
	case v.sealed:
		return Event{}, nil, errors.New("it comes after the seal")
	case l.Seal != nil:
		return Event{}, nil, v.unseal(*l.Seal)
	}
	hash, _ := hex.DecodeString(l.Hash) // a malformed one matches nothing
	ev := Event{Seq: l.Seq, At: l.At.UnixMicro(), Kind: l.Kind, Data: l.Data, Hash: hash, erasable: l.erasable}
	if ev.Seq != v.head.Seq+1 {
		return ev, nil, fmt.Errorf("event %d stands where event %d should: events were removed or reordered", ev.Seq, v.head.Seq+1)
	}
	b, err := ev.verify(v.head)
	if err != nil || ev.Kind != kindMessage && !ev.absent() || (ev.Seq == 1) != (ev.Kind == kindCreated) {
		return ev, nil, fmt.Errorf("event %d was edited", ev.Seq)
	}
	switch b := b.(type) {
	case *Created:
		v.result.Room, v.result.Signer = api.RoomRef{ID: b.Room, Name: b.Name}, b.Owner
	case *Handover:
		if b.From.ID != v.result.Signer.ID || !b.EndsAt(v.head) || b.Verify(v.result.Room.ID, v.check) != nil {
			return ev, nil, fmt.Errorf("event %d moves the room without its owner's signature", ev.Seq)
		}
		v.result.Signer = b.To
	case *Renamed:
		v.result.Room.Name = b.Name
	case *Posted:
		v.result.Messages++
		v.result.Files += uint64(len(ev.content().Files))
		if len(ev.Salt) == 0 {
			v.erased[ev.Seq] = true
		}
	case *Withdrawn:
		v.result.Withdrawn++
		delete(v.erased, b.Seq)
	}
	v.head.Seq, v.head.Hash = ev.Seq, ev.Hash
	return ev, b, nil
}

func (v *verifier) unseal(s seal) error {
	v.sealed = true
	switch {
	case s.Format != exportFormat:
		return fmt.Errorf("its format is %q, and this dshnode reads %q", usertext.Excerpt(s.Format, api.MaxName), exportFormat)
	case s.Events != v.head.Seq:
		return fmt.Errorf("the seal is for %d events and the file has %d", s.Events, v.head.Seq)
	case s.Signer != v.result.Signer.ID || v.check(s.Signer, sealedBytes(v.result.Room.ID, v.head), s.Signature) != nil:
		return errors.New("the seal is not the signature of the room's owner on these events")
	case len(v.erased) > 0:
		return fmt.Errorf("the text of event %d was removed, and nobody withdrew it", slices.Min(slices.Collect(maps.Keys(v.erased))))
	}
	return nil
}
