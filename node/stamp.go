package node

import (
	"errors"
	"fmt"
	"os"

	"dshnode/node/store"
	"dshnode/weave"
)

const (
	// stampFile is empty. What matters is which file it is: a copy of the home has another.
	stampFile = "node.stamp"
	stampKey  = store.Key("n/stamp")
)

// noticeCopy treats a home that was copied as one that was restored. The original may have run on
// since, so what waits in the copy's inboxes may already have had its turn.
func (n *Node) noticeCopy() error {
	f, err := os.OpenFile(n.home.file(stampFile), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return fmt.Errorf("stamp the home: %w", err)
	}
	defer f.Close()
	stamp, err := fileIdentity(f)
	if err != nil {
		return fmt.Errorf("stamp the home: %w", err)
	}
	var before string
	if err := n.store.View(func(tx *store.Tx) error { tx.Get(stampKey, &before); return nil }); err != nil || before == stamp {
		return err
	}
	// The file must outlast a power cut if the row does.
	if err := errors.Join(f.Sync(), syncPath(n.home.dir)); err != nil {
		return err
	}
	if before != "" {
		n.log.Warn().Msg("this home is a copy or was restored, so it starts a new epoch")
		if _, err := weave.Restored(n.store); err != nil {
			return err
		}
	}
	return n.store.Update(func(tx *store.Tx) error {
		if before != "" {
			tx.Put(restoredKey, true)
		}
		tx.Put(stampKey, stamp)
		return nil
	})
}
