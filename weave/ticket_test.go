package weave

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/weave/address"
	"dshnode/weave/sealed"
)

func sampleTicket(t testing.TB, addrs ...string) ticket {
	key, _, err := crypto.GenerateEd25519Key(strings.NewReader(strings.Repeat("seed", 8)))
	must.OK(t, err)
	return ticket{
		issuer:  must.Get(peer.IDFromPrivateKey(key))(t),
		secret:  [secretSize]byte([]byte("a secret of 16 b")),
		expires: time.Unix(1_900_000_000, 0),
		addrs:   address.Parse(append(addrs, "/ip4/127.0.0.1/udp/4100/quic-v1", "/ip6/::1/tcp/4100")),
	}
}

func TestTicketSurvivesMangling(t *testing.T) {
	want := sampleTicket(t)
	text := want.encode()
	broken := func(every int, with string) string {
		var parts []string
		for part := range slices.Chunk([]byte(text), every) {
			parts = append(parts, string(part))
		}
		return strings.Join(parts, with)
	}
	for name, pasted := range map[string]string{
		"clean":       text,
		"wrapped":     "\uFEFF" + broken(30, "\r\n") + "\r\n",
		"quoted mail": "> " + broken(40, "\n> "),
		"spaced":      broken(4, " \u00a0"),
		"upper case":  strings.ToUpper(text),
		"code block":  "```sh\n$ dshnode pair '" + text + "'\n```",
		"in a chat":   "Here’s the dshpair thing: “" + text + "” — valid for 15 minutes…",
		"invisible":   broken(3, "\u200b\u00ad\u2060\u200e"),
		"hyphenated":  broken(25, "–\n"),
		"full width":  strings.Map(func(r rune) rune { return r - '!' + '！' }, text),
		"look-alikes": string(sealed.Ticket) + strings.NewReplacer("0", "O", "1", "l").Replace(text[len(sealed.Ticket):]),
		"twice":       text + text,
	} {
		if got, err := parseTicket(pasted); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBrokenTicketsAreRefused(t *testing.T) {
	text := sampleTicket(t).encode()
	for i := len(sealed.Ticket); i < len(text); i++ {
		wantError(t, errOf(parseTicket(text[:i])), api.Invalid, "cut short")
		wantError(t, errOf(parseTicket(text[:i]+text[i+1:])), api.Invalid, "again")
		for _, typo := range []byte("07uz") {
			if typo != text[i] {
				wantError(t, errOf(parseTicket(text[:i]+string(typo)+text[i+1:])), api.Invalid, "again")
			}
		}
	}
	wantError(t, errOf(parseTicket("")), api.Invalid, "not a ticket")
	wantError(t, errOf(parseTicket("hello \xff")), api.Invalid, "not a ticket")
	wantError(t, errOf(parseTicket(strings.Repeat(text, 1000))), api.Limit, "64 KiB")
	wantError(t, errOf(parseTicket(text+" or "+sampleTicket(t, "/ip4/127.0.0.1/tcp/1").encode())), api.Ambiguous, "more than one")
	wantError(t, errOf(parseTicket(sealed.Ticket.Seal([]byte{0, ticketVersion + 1}))), api.Incompatible, "another version")
}

// FuzzTicket seals its input as well, since a fuzzer would rarely get past the checksum.
func FuzzTicket(f *testing.F) {
	text := sampleTicket(f).encode()
	f.Add([]byte(text))
	f.Add(must.Get(sealed.Ticket.Find(text))(f))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, pasted := range []string{string(data), sealed.Ticket.Seal(append(slices.Clone(data), 0))} {
			first, err := parseTicket(pasted)
			if err != nil {
				if api.CodeOf(err) == api.Internal {
					t.Fatalf("an error without a code: %v", err)
				}
				continue
			}
			if second, err := parseTicket(first.encode()); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
