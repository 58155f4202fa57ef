package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strings"
)

// IDKind is the letter that starts an id, and says what it identifies.
type IDKind string

// The kinds of id. A node's id is its libp2p peer id, and so is its person's member id.
const (
	RoomID     IDKind = "r"
	SessionID  IDKind = "s"
	MessageID  IDKind = "m"
	ApprovalID IDKind = "a"
	RuleID     IDKind = "p"
	BrowserID  IDKind = "b"
	UploadID   IDKind = "u"
	ItemID     IDKind = "i" // of the person's inbox
)

const (
	idBytes    = 10
	idAlphabet = "abcdefghijklmnopqrstuvwxyz234567"
)

var idEncoding = base32.NewEncoding(idAlphabet).WithPadding(base32.NoPadding)

// New returns a random id.
func (k IDKind) New() string { return k.Derive(rand.Text()) }

// Derive returns the id that belongs to these parts, always the same one.
func (k IDKind) Derive(parts ...string) string {
	var input []byte
	for _, p := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(p))), p...)
	}
	sum := sha256.Sum256(input)
	return string(k) + "_" + idEncoding.EncodeToString(sum[:idBytes])
}

// Valid reports whether id has this kind's form. Ids from peers become parts of keys, so each is
// checked first.
func (k IDKind) Valid(id string) bool {
	rest, ok := strings.CutPrefix(id, string(k)+"_")
	return ok && len(rest) == idEncoding.EncodedLen(idBytes) && strings.Trim(rest, idAlphabet) == ""
}
