package timeline

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	strict "github.com/go-json-experiment/json"

	"dshnode/node/api"
)

// Event is one entry of a timeline.
//
// Data is kept as the bytes that were hashed, so that the chain verifies whatever a reader makes
// of them. For a message it has only the salted digest of the content. The content and the salt are
// stored with the message, and join the event when it travels.
type Event struct {
	Seq  uint64 `json:"seq"`
	At   int64  `json:"at"` // microseconds since 1970 on the owner's clock; it orders nothing
	Kind Kind   `json:"kind"`
	Data []byte `json:"data"` // JSON
	Hash []byte `json:"hash"`
	erasable
}

// erasable is the part of an event that its hash does not cover. Content is nil where there is none, so
// that it is left out of the encoding. Read it with content.
type erasable struct {
	*api.Content
	Salt []byte `json:"salt,omitempty"`
}

func newErasable(c api.Content, salt []byte) erasable {
	if c.IsEmpty() {
		return erasable{Salt: salt}
	}
	return erasable{&c, salt}
}

func (e erasable) content() api.Content {
	if e.Content == nil {
		return api.Content{}
	}
	return *e.Content
}

func (e erasable) absent() bool { return len(e.Salt) == 0 && e.content().IsEmpty() }

// Kind says which Body an event has.
type Kind string

const (
	kindCreated   Kind = "created"
	kindMember    Kind = "member"
	kindRemoved   Kind = "removed"
	kindMessage   Kind = "message"
	kindDelivery  Kind = "delivery"
	kindApproval  Kind = "approval"
	kindWithdrawn Kind = "withdrawn"
	kindOwner     Kind = "owner"
	kindRestored  Kind = "restored"
	kindRenamed   Kind = "renamed"
	kindBrief     Kind = "brief"
)

// Body is an event's Data, decoded.
type Body interface {
	kind() Kind
	// apply brings the view, and the counts in h, up to the event.
	apply(w writer, ev Event, h *Head)
	// happening returns the event as users see it, without its seq and time.
	happening(ev Event) api.Happening
}

// decode returns nil for a kind that only a newer version knows. It still has its place in the chain.
func (ev Event) decode() (Body, error) {
	var b Body
	switch ev.Kind {
	case kindCreated:
		b = &Created{}
	case kindMember:
		b = &MemberSet{}
	case kindRemoved:
		b = &Removed{}
	case kindMessage:
		b = &Posted{}
	case kindDelivery:
		b = &DeliveryChanged{}
	case kindApproval:
		b = &Asked{}
	case kindWithdrawn:
		b = &Withdrawn{}
	case kindOwner:
		b = &Handover{}
	case kindRestored:
		b = &Restore{}
	case kindRenamed:
		b = &Renamed{}
	case kindBrief:
		b = &Briefed{}
	default:
		return nil, nil
	}
	err := strict.Unmarshal(ev.Data, b)
	if limited, ok := b.(interface{ check() error }); ok && err == nil {
		err = limited.check()
	}
	if err != nil {
		return nil, api.Errorf(api.Corrupt, "event %d is malformed: %v", ev.Seq, err)
	}
	return b, nil
}

// happening returns the event as users see it. b is its body, or nil for an unknown kind.
func (ev Event) happening(b Body) api.Happening {
	what := api.Happening{Kind: api.HappeningKind(ev.Kind)}
	if b != nil {
		what = b.happening(ev)
	}
	what.Seq, what.At = ev.Seq, timeOf(ev.At)
	return what
}

// HashAfter returns the hash that ev must have if it follows an event with the hash previous.
func (ev Event) HashAfter(previous []byte) []byte {
	data := sha256.Sum256(ev.Data)
	input := append(make([]byte, 0, 96), previous...)
	input = binary.BigEndian.AppendUint64(input, ev.Seq)
	input = binary.BigEndian.AppendUint64(input, uint64(ev.At))
	input = append(append(input, data[:]...), ev.Kind...)
	sum := sha256.Sum256(input)
	return sum[:]
}

// digest is what the chain keeps of a message's content, and must cover every field of it. It starts with
// the salt's length, or the start of a text could be passed off as part of the salt.
func digest(salt []byte, c api.Content) []byte {
	input := binary.AppendUvarint(make([]byte, 0, 512), uint64(len(salt)))
	input = append(append(input, salt...), c.Text...)
	for _, f := range c.Files {
		// No text or name has the byte 0xFF, since they are UTF-8.
		input = fmt.Appendf(input, "\xff%d %s %s", f.Size, f.SHA256, f.Name)
	}
	sum := sha256.Sum256(input)
	return sum[:]
}

func newSalt() []byte {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // it never fails
	return salt
}

// verify checks that ev is the event after h, and returns its body. A message with neither content nor
// salt has been withdrawn, which a later event says.
func (ev Event) verify(h Head) (Body, error) {
	if ev.Seq != h.Seq+1 || !bytes.Equal(ev.Hash, ev.HashAfter(h.Hash)) {
		return nil, api.Errorf(api.Corrupt, "event %d does not follow event %d", ev.Seq, h.Seq)
	}
	b, err := ev.decode()
	if p, ok := b.(*Posted); ok && !ev.absent() && !bytes.Equal(p.Digest, digest(ev.Salt, ev.content())) {
		return nil, api.Errorf(api.Corrupt, "the text of event %d is not what was posted", ev.Seq)
	}
	return b, err
}

// Actor says who caused an event.
type Actor struct {
	By    string    `json:"by,omitempty"`   // the name of the node that did it
	Party api.Party `json:"actor,omitzero"` // who asked for that
}

// NodeActor is the actor for what a node's person does, or the node by itself.
func NodeActor(node api.NodeRef) Actor { return Actor{By: node.Name, Party: node.Party()} }

// party falls back on the node's name, which is all that an event of the first release has.
func (a Actor) party() api.Party {
	if a.Party.ID == "" {
		return api.NodeRef{Name: a.By}.Party()
	}
	return a.Party
}
