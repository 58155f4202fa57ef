// Package sealed is the text of tickets and passes: a prefix, and then bytes with their length and a checksum.
//
// It promises that text is found again whatever a chat, a mail or a shell has put in or around it, and that no error
// repeats any of it.
package sealed

import (
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"

	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/usertext"
	"dshnode/weave/address"
)

// Prefix says what a text is.
type Prefix string

// The kinds of text.
const (
	Ticket Prefix = "dshpair"
	Pass   Prefix = "dshpass"
)

const (
	maxPasted = 64 << 10

	// A text is a whole number of groups, so that every character counts towards its checksum.
	groupBytes, groupChars = 5, 8
)

// Why Find fails. The caller knows the next step, and so has the words for a person.
var (
	ErrTooLong = errors.New("more than 64 KiB")
	ErrAbsent  = errors.New("no such prefix")
	ErrSeveral = errors.New("more than one")
	ErrCut     = errors.New("cut short")
	ErrTypo    = errors.New("the checksum fails")
)

// encoding is Crockford's alphabet: one word in any chat app, with no two letters alike.
var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// Seal pads raw, sets its first byte to the number of groups, and adds the checksum.
func (p Prefix) Seal(raw []byte) string {
	for (len(raw)+crc32.Size)%groupBytes != 0 {
		raw = append(raw, 0)
	}
	raw[0] = byte((len(raw) + crc32.Size) / groupBytes)
	return string(p) + encoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// Find returns the bytes that are sealed in pasted text, with their padding. Only letters and digits count, and a
// text states its own length, so neither what broke it up nor what surrounds it matters.
func (p Prefix) Find(pasted string) (found []byte, _ error) {
	if len(pasted) > maxPasted {
		return nil, ErrTooLong
	}
	text := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, usertext.Fold(pasted))

	failure := ErrAbsent
	for {
		var more bool
		if _, text, more = strings.Cut(text, string(p)); !more {
			break
		}
		raw, err := unseal(text)
		switch {
		case err != nil:
			failure = err
		case found != nil && string(found) != string(raw):
			return nil, ErrSeveral
		default:
			found = raw
		}
	}
	if found == nil {
		return nil, failure
	}
	return found, nil
}

// unseal returns the checked bytes that text starts with.
func unseal(text string) ([]byte, error) {
	decode := func(groups int) ([]byte, error) {
		if len(text) < groups*groupChars {
			return nil, ErrCut
		}
		raw, err := encoding.DecodeString(strings.Map(fixLookalike, text[:groups*groupChars]))
		if err != nil || groups == 0 {
			return nil, ErrTypo
		}
		return raw, nil
	}
	head, err := decode(1)
	if err != nil {
		return nil, err
	}
	raw, err := decode(int(head[0]))
	if err != nil {
		return nil, err
	}
	raw, sum := raw[:len(raw)-crc32.Size], raw[len(raw)-crc32.Size:]
	if crc32.ChecksumIEEE(raw) != binary.BigEndian.Uint32(sum) {
		return nil, ErrTypo
	}
	return raw, nil
}

func fixLookalike(r rune) rune {
	switch r {
	case 'o':
		return '0'
	case 'i', 'l':
		return '1'
	}
	return r
}

// AppendField adds up to 255 bytes, after their length.
func AppendField(raw, field []byte) []byte { return append(append(raw, byte(len(field))), field...) }

// CutField splits off the bytes that the first byte of raw counts. Padding reads as empty fields, and so does the end.
func CutField(raw []byte) (field, rest []byte) {
	if len(raw) == 0 {
		return nil, nil
	}
	end := min(1+int(raw[0]), len(raw))
	return raw[1:end], raw[end:]
}

// AppendAddrs adds a field for each address.
func AppendAddrs(raw []byte, addrs []ma.Multiaddr) []byte {
	for _, addr := range addrs {
		raw = AppendField(raw, addr.Bytes())
	}
	return raw
}

// CutAddrs splits off the fields up to an empty one, and keeps the addresses among them that can be dialled.
func CutAddrs(raw []byte) (addrs []ma.Multiaddr, rest []byte) {
	for {
		var field []byte
		if field, raw = CutField(raw); len(field) == 0 {
			return addrs, raw
		}
		if addr, err := ma.NewMultiaddrBytes(field); err == nil && address.Dialable(addr) && len(addrs) < address.Max {
			addrs = append(addrs, addr)
		}
	}
}
