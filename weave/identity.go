package weave

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/node/store"
)

const keyFile = "node.key"

// loadIdentity returns the node's key, which is made on the first start only. The store remembers
// whose it is, because a key with one wrong byte is still a key: that of a node no peer knows.
func loadIdentity(home string, s *store.Store) (crypto.PrivKey, error) {
	path := filepath.Join(home, keyFile)
	unusable := func(why string) error {
		return api.Errorf(api.Corrupt, "the node's key %s %s; put it back from a backup, or use a new home and pair again", path, why)
	}
	var known string
	if err := s.View(func(tx *store.Tx) error { tx.Get(selfRow, &known); return nil }); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if known != "" {
			return nil, unusable("is missing")
		}
		text, err = createKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("load the node's key: %w", err)
	}
	key, err := parseKey(text)
	if err != nil {
		return nil, unusable("is damaged")
	}
	id, err := peer.IDFromPrivateKey(key)
	switch {
	case err != nil:
		return nil, err
	case known == "":
		return key, s.Update(func(tx *store.Tx) error { tx.Put(selfRow, id.String()); return nil })
	case known != id.String():
		return nil, unusable("is damaged, or is another node's")
	}
	return key, nil
}

// IDOf returns the id of the node whose home and store these are.
func IDOf(home string, s *store.Store) (string, error) {
	key, err := loadIdentity(home, s)
	if err != nil {
		return "", err
	}
	id, err := peer.IDFromPrivateKey(key)
	return id.String(), err
}

// CheckKey returns nil if text is that of a key file which a node can use.
func CheckKey(text []byte) error {
	_, err := parseKey(text)
	return err
}

func parseKey(text []byte) (crypto.PrivKey, error) {
	block, _ := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if block == nil {
		return nil, errors.New("no PEM block")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, errors.New("not an Ed25519 key")
	}
	return crypto.UnmarshalEd25519PrivateKey(key)
}

func createKey(path string) ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return text, writeDurably(path, text)
}

// writeDurably leaves either no file or the whole of it, readable by its owner alone.
func writeDurably(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// IsNodeID reports whether id is a node's id, written as nodes write it.
func IsNodeID(id string) bool {
	decoded, err := peer.Decode(id)
	return err == nil && decoded.String() == id && len(id) <= api.MaxName
}
