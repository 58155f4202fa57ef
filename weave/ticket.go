package weave

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/weave/sealed"
)

const (
	ticketVersion = 1
	ticketKind    = api.IDKind("t")
	secretSize    = 16
)

// ticket is what a person carries from one node to another.
type ticket struct {
	issuer peer.ID
	secret [secretSize]byte
	// expires is only for the wording of an error. Whether a ticket is good is for its issuer's clock to say.
	expires time.Time
	addrs   []ma.Multiaddr
}

// ticketID names a ticket without giving its secret away.
func ticketID(secret []byte) string { return ticketKind.Derive(string(secret)) }

func (t ticket) encode() string {
	raw := append([]byte{0, ticketVersion}, t.secret[:]...)
	raw = binary.BigEndian.AppendUint32(raw, uint32(t.expires.Unix()))
	return sealed.Ticket.Seal(sealed.AppendAddrs(sealed.AppendField(raw, []byte(t.issuer)), t.addrs))
}

// parseTicket finds the ticket in pasted text.
func parseTicket(pasted string) (ticket, error) {
	switch raw, err := sealed.Ticket.Find(pasted); {
	case err == nil:
		return decodeTicket(raw)
	case errors.Is(err, sealed.ErrTooLong):
		return ticket{}, api.Errorf(api.Limit, "that is more than the limit of 64 KiB, and far too long for a ticket; paste the ticket alone")
	case errors.Is(err, sealed.ErrSeveral):
		return ticket{}, api.Errorf(api.Ambiguous, "that holds more than one ticket; paste only the one to use")
	case errors.Is(err, sealed.ErrAbsent):
		return ticket{}, api.Errorf(api.Invalid, "that is not a ticket, which starts with %q; run `dshnode pair` on the other node to get one", sealed.Ticket)
	case errors.Is(err, sealed.ErrCut):
		return ticket{}, api.Errorf(api.Invalid, "the ticket is cut short or mistyped; copy all of it again, in quotes if it has spaces or line breaks")
	}
	return ticket{}, errTypo()
}

func decodeTicket(raw []byte) (t ticket, err error) {
	const secretAt, expiryAt, fieldsAt = 2, 2 + secretSize, 2 + secretSize + 4
	switch {
	case len(raw) > 1 && raw[1] != ticketVersion:
		return t, api.Errorf(api.Incompatible, "the ticket is from another version of dshnode; run the same version on both nodes")
	case len(raw) <= fieldsAt:
		return t, errTypo()
	}
	copy(t.secret[:], raw[secretAt:])
	t.expires = time.Unix(int64(binary.BigEndian.Uint32(raw[expiryAt:])), 0)

	id, rest := sealed.CutField(raw[fieldsAt:])
	if t.issuer, err = peer.IDFromBytes(id); err != nil {
		return t, errTypo()
	}
	t.addrs, _ = sealed.CutAddrs(rest)
	return t, nil
}

func errTypo() error {
	return api.Errorf(api.Invalid, "the ticket has a typo, so its checksum fails; copy it again")
}
