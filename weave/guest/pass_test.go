package guest

import (
	"fmt"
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

const sampleSeed = "a seed of exactly thirty-two b.."

func sampleNode(t testing.TB, seed string, addrs ...string) peer.AddrInfo {
	key, _, err := crypto.GenerateEd25519Key(strings.NewReader(strings.Repeat(seed, 32)))
	must.OK(t, err)
	return peer.AddrInfo{ID: must.Get(peer.IDFromPrivateKey(key))(t), Addrs: address.Parse(addrs)}
}

func samplePass(t testing.TB, room string) string {
	return encode([]byte(sampleSeed), room, time.Unix(1_900_000_000, 0),
		sampleNode(t, "o", "/ip4/127.0.0.1/udp/4100/quic-v1", "/ip6/::1/tcp/4100"), sampleNode(t, "r", "/ip4/127.0.0.1/tcp/4101"))
}

func TestAPassSurvivesBeingASecret(t *testing.T) {
	text := samplePass(t, "r_1")
	want := must.Get(Parse(text))(t)
	if want.Room != "r_1" || want.Owner != sampleNode(t, "o").ID.String() || want.Expires.Unix() != 1_900_000_000 || len(want.routes()) != 3 {
		t.Errorf("it was read as %+v", want)
	}
	for _, mangled := range []string{text + "\r\n", `"` + text + `"`, "DSHNODE_PASS='" + text + "'", `{"pass":"` + text + `"}`, text[:70] + "\n  " + text[70:], strings.ToUpper(text)} {
		if got, err := Parse(mangled); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", mangled, got, err)
		}
	}
	if shown := fmt.Sprintf("%v %+v", want, &want); strings.Contains(shown, strings.Trim(fmt.Sprintf("%d", []byte(sampleSeed)), "[]")) {
		t.Errorf("printing a pass shows its key: %s", shown)
	}
}

func TestTheLargestPassFits(t *testing.T) {
	var addrs []string
	for port := range address.Max {
		addrs = append(addrs, fmt.Sprintf("/ip6/::1/udp/%d/quic-v1", 4100+port))
	}
	drawn, text, err := Draw(strings.Repeat("r", maxRoomID), time.Now(), sampleNode(t, "o", addrs...), sampleNode(t, "r", addrs...))
	must.OK(t, err)
	if p := must.Get(Parse(text))(t); p.Guest != drawn.Guest || len(p.routes()) != 2*address.Max {
		t.Errorf("it was read as %+v", p)
	}
}

func TestBrokenPassesAreRefusedWithoutBeingShown(t *testing.T) {
	text := samplePass(t, "r_1")
	refused := func(given string, code api.Code, words string) {
		t.Helper()
		_, err := Parse(given)
		if api.CodeOf(err) != code || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), text[12:20]) {
			t.Errorf("%.40q: got %v, want %q with %q", given, err, code, words)
		}
	}
	for i := len(sealed.Pass); i < len(text); i++ {
		refused(text[:i], api.Invalid, "cut short")
		if text[i] != 'z' {
			refused(text[:i]+"z"+text[i+1:], api.Invalid, "set it again")
		}
	}
	refused("", api.Invalid, "not a pass")
	refused(text[3:], api.Invalid, "not a pass")
	refused(sealed.Ticket.Seal(make([]byte, 60)), api.Invalid, "that is a ticket")
	refused(text+samplePass(t, "r_2"), api.Ambiguous, "more than one")
	refused(strings.Repeat(text, 1000), api.Limit, "64 KiB")
	refused(sealed.Pass.Seal([]byte{0, passFormat + 1}), api.Incompatible, "another version")
}

// FuzzPass seals its input as well, since a fuzzer would rarely get past the checksum.
func FuzzPass(f *testing.F) {
	text := samplePass(f, "r_1")
	f.Add([]byte(text))
	f.Add(must.Get(sealed.Pass.Find(text))(f))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, given := range []string{string(data), sealed.Pass.Seal(append(slices.Clone(data), 0))} {
			first, err := Parse(given)
			if err != nil {
				if api.CodeOf(err) == api.Internal {
					t.Fatalf("an error without a code: %v", err)
				}
				continue
			}
			seed := must.Get(first.key.Raw())(t)[:len(sampleSeed)]
			if second, err := Parse(encode(seed, first.Room, first.Expires, first.owner, first.relay)); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
