package backup

import (
	"io"
	"time"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/home"
	"dshnode/node/store"
)

// Stream writes a backup of a running node. Its store can't close meanwhile.
func Stream(w io.Writer, h *home.Home, s *store.Store, kept *files.Store, self api.NodeRef) error {
	last, err := h.Recall(s)
	if err != nil {
		return err
	}
	m := Manifest{Node: self, CreatedAt: time.Now().UTC(), StoreFormat: store.Format(), Listen: last.Listen, Port: last.Port, HTTP: last.Page.Listen}
	return Write(w, m, h.Dir, func(row func(key, value []byte) error, file func(string) error) error {
		return kept.Backup(func(tx *store.Tx) error {
			return tx.Dump(func(key, value []byte) error {
				if store.Key(key) == home.LastStartKey { // the manifest has all of it but the page's key
					return nil
				}
				return row(key, value)
			})
		}, func(path string) error { return file(home.FilesDir + "/" + path) })
	})
}
