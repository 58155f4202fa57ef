package bridge

import (
	"cmp"
	"fmt"

	"dshnode/bridge/attached"
	"dshnode/bridge/catalog"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/bridge/rule"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
)

// Restored interrupts every unfinished delivery, after the store has been put back from a backup:
// any of them may have run since. Call it before Recover. Repeating it is safe.
func (b *Bridge) Restored() error {
	if err := b.Direct.Restored(); err != nil { // first, since it may move held messages into inboxes
		return err
	}
	left, err := store.Read(b.cfg.Store, func(tx *store.Tx) ([]catalog.Session, error) { return catalog.All(tx), nil })
	if err != nil {
		return err
	}
	if err := b.writer.UntilDone(func(tx *store.Tx) bool {
		for len(left) > 0 && b.inboxes.InterruptRestored(tx, left[0].ID) {
			catalog.NoteForgetting(tx, left[0].ID) // its conversation may not be the one that the backup knew
			left = left[1:]                        // a failed update ends the whole call
		}
		return len(left) == 0
	}); err != nil {
		return err
	}
	return cmp.Or(b.worktrees.Restored(), b.Attached.Restored())
}

// Repair makes a store's sessions agree with one another after any of their rows may have been lost, and
// says what is missing. It ends every delivery that was under way.
func Repair(s *store.Store) (losses []string, _ error) {
	texts, err := message.Repair(s)
	if err != nil {
		return nil, err
	}
	sessions, err := catalog.Repair(s)
	if err != nil {
		return nil, err
	}
	logged, err := inbox.Repair(s)
	if err != nil {
		return nil, err
	}
	entries, err := transcript.Repair(s, sessions)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(direct.Repair(s), attached.Repair(s, sessions), rule.Repair(s, sessions)); err != nil {
		return nil, err
	}
	if texts > 0 {
		losses = append(losses, fmt.Sprintf("texts of messages in the sessions' logs: %d", texts))
	}
	if logged > 0 {
		losses = append(losses, fmt.Sprintf("older entries of `session messages`: %d", logged))
	}
	losses = append(losses, entries...)
	for _, id := range sessions {
		losses = append(losses, "the session "+id)
	}
	return losses, nil
}

// RepairFiles has the files of every direct message checked that this node keeps, and says which are lost. It follows Repair.
func RepairFiles(s *store.Store, self api.NodeRef, check *files.Repair) (losses []string, _ error) {
	kept, err := store.Read(s, func(tx *store.Tx) ([]*inbox.Delivery, error) { return inbox.KeepingFiles(tx), nil })
	if err != nil {
		return nil, err
	}
	for _, d := range kept {
		sender := d.Wake.From.Node.ID
		if sender == self.ID {
			sender = ""
		}
		ref, _ := d.DirectFiles()
		lost, err := check.Keep(ref, api.Bundle{Message: d.Wake.MessageID, Files: d.Wake.Files}, sender)
		if err != nil {
			return nil, err
		}
		for _, loss := range lost {
			losses = append(losses, "in a direct message: "+loss)
		}
	}
	return losses, nil
}
