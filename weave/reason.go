package weave

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/weave/address"
	"dshnode/weave/calls"
)

// Why a stream ended or could not be made, beside the reasons of package calls. These are what a peer's
// lastError says.
var (
	errRefused        = errors.New("it turns this node away, and has probably unpaired; pair again, or remove it")
	errNetworkChanged = errors.New("this host's network changed")
	errSecondCopy     = errors.New("a second copy of its home is running")
	errIsCopy         = errors.New("it is linked to another running copy of this node's home; stop one of the two")
	errOtherPairing   = errors.New("one of the two nodes has ended the pairing that the other still has; pair again, or remove it")
)

// incompatibleError is the reason that makes a peer incompatible instead of offline.
type incompatibleError struct{ error }

// explainStream puts the failure of a stream into plain words.
func explainStream(err error) error {
	if errors.Is(err, errRefused) {
		return err
	}
	return calls.Explain(err)
}

// turnedAway explains a stream that failed before it had a protocol. Every node offers both of ours
// to those it admits, and over TCP a gater's refusal looks like any other loss.
func turnedAway(err error) error {
	if errors.Is(explainStream(err), calls.ErrLost) {
		return errRefused
	}
	return err
}

// explainDial puts a failed dial into plain words.
func (rs *roster) explainDial(err error, addrs []ma.Multiaddr) error {
	var (
		places []string
		relay  string
	)
	for _, addr := range addrs {
		if id := address.RelayOf(addr); id != "" {
			relay = rs.explainRelay(id)
		} else if place := address.HostPort(addr); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	where := strings.Join(places, ", ")
	switch {
	case relay != "" && len(places) == 0:
		return errors.New(relay)
	case relay != "":
		return fmt.Errorf("nothing answers at %s, and %s", where, relay)
	case len(places) == 0:
		return errors.New("no address is known for it")
	case errors.As(err, new(sec.ErrPeerIDMismatch)):
		return fmt.Errorf("a different node answers at %s", where)
	}
	return fmt.Errorf("nothing answers at %s; check that it is running and that no firewall is in the way", where)
}

func (rs *roster) explainRelay(id peer.ID) string {
	switch relay, ok := rs.peer(id.String()); {
	case !ok:
		return "its relay is not a peer of this node; pair with the relay too; " + api.IntroduceHint(rs.self, api.NodeRef{ID: id.String()})
	case relay.State != api.Online:
		return fmt.Sprintf("its relay %s is %s", relay.Name, relay.State)
	default:
		return fmt.Sprintf("its relay %s can't reach it; check that it is running", relay.Name)
	}
}
