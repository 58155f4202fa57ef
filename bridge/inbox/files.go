package inbox

import (
	"dshnode/bridge/copies"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Ahead of their turns, files are fetched for at most so many deliveries and, but for the first, so many bytes.
const (
	fetchDepth = 10
	fetchBytes = 64 << 20
)

// Files returns the files that come with the delivery.
func (d *Delivery) Files() copies.Set { return copies.OfWake(d.Wake) }

// upcoming returns the deliveries near the front of an inbox that have files.
func upcoming(tx *store.Tx, session string) (list []*Delivery) {
	looked, size := 0, int64(0)
	for _, number := range Of(session).All(tx) {
		d := MustLoad(tx, number)
		size += api.TotalSize(d.Files().Files())
		if looked++; looked > fetchDepth || looked > 1 && size > fetchBytes {
			break
		}
		if !d.Files().IsEmpty() {
			list = append(list, d)
		}
	}
	return list
}

// FilesNeeded returns the files of a session's running turn, and of those that are next.
func FilesNeeded(tx *store.Tx, session string) (sets []copies.Set) {
	if d := Running(tx, session); d != nil {
		sets = append(sets, d.Files())
	}
	for _, d := range upcoming(tx, session) {
		sets = append(sets, d.Files())
	}
	return sets
}
