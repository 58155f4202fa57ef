package files

import (
	"fmt"
	"io"
	"os"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Read is Open for a reader that must not take a damaged file for a good one: see api.File.Checked.
func (s *Store) Read(r Ref, f api.File) (io.ReadCloser, error) {
	file, err := s.Open(r, f)
	if err != nil {
		return nil, err
	}
	return checked{f.Checked(file), file, func(damage error) error { return s.damaged(r, f, damage) }}, nil
}

type checked struct {
	r io.Reader
	io.Closer
	damaged func(error) error
}

func (c checked) Read(b []byte) (int, error) {
	n, err := c.r.Read(b)
	if api.CodeOf(err) == api.Corrupt {
		err = c.damaged(err)
	}
	return n, err
}

// damaged deletes a copy that can be fetched again, and adds the next step to the error. Any other copy is the only one,
// and is left for a repair to report.
func (s *Store) damaged(r Ref, f api.File, damage error) error {
	s.cfg.Log.Error().Str("scope", r.Scope).Str("id", r.Message).Msg("a message's file does not match its digest")
	need, err := store.Read(s.cfg.Store, func(tx *store.Tx) (Need, error) { return s.need(tx, r), nil })
	if err == nil && need == Cached && os.Remove(s.Path(r, f)) == nil {
		return fmt.Errorf("%w; it was only this node's copy, so ask for it again", damage)
	}
	return fmt.Errorf("%w; have it sent again, and stop the node and run `dshnode repair` to check the other files", damage)
}
