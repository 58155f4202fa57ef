package node

import (
	"context"
	"net/http"
	"time"

	"dshnode/node/backup"
	"dshnode/node/store"
)

func (n *Node) serveBackup(w http.ResponseWriter, r *http.Request) error {
	last, err := store.Read(n.store, func(tx *store.Tx) (p presence, _ error) { tx.Get(presenceKey, &p); return p, nil })
	if err != nil {
		return err
	}
	// The store can't close during a dump, so a caller that has stopped reading must not hold one up.
	defer context.AfterFunc(r.Context(), func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now()) })()
	w.Header().Set("Content-Type", "application/octet-stream")
	body := &watchedWriter{Writer: w}
	err = backup.Write(body, backup.Manifest{
		Node: n.weave.Self(), CreatedAt: time.Now().UTC(), StoreFormat: store.Format(),
		Listen: last.Listen, Port: last.Port, HTTP: last.Page.Listen,
	}, n.home.dir, func(row func(key, value []byte) error) error {
		return n.store.Dump(func(key, value []byte) error {
			if store.Key(key) == presenceKey { // it holds the page's credential; the manifest has the rest
				return nil
			}
			return row(key, value)
		})
	})
	if err != nil && body.used {
		n.log.Error().Err(err).Msg("a backup stopped part of the way")
		panic(http.ErrAbortHandler)
	}
	return err
}
