package weave

import (
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
)

// signingDomain keeps what we sign from passing for one of libp2p's own signed records.
const signingDomain = "dshnode signature:"

// Sign signs data with the node's key.
func (w *Weave) Sign(data []byte) ([]byte, error) {
	return w.host.Peerstore().PrivKey(w.host.ID()).Sign(append([]byte(signingDomain), data...))
}

// CheckSignature returns nil if the node with this id signed data. An id holds its public key, so
// this needs no node and no pairing.
func CheckSignature(nodeID string, data, signature []byte) error {
	id, err := peer.Decode(nodeID)
	if err != nil {
		return err
	}
	key, err := id.ExtractPublicKey()
	if err != nil {
		return err
	}
	if ok, err := key.Verify(append([]byte(signingDomain), data...), signature); err != nil || !ok {
		return errors.Join(errors.New("the signature does not match"), err)
	}
	return nil
}
