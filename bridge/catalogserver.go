package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"path/filepath"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	methodCatalog = "bridge.catalog"
	methodFind    = "bridge.find"

	catalogPageSize = 500 // sessions in one answer: under a megabyte with the longest names
)

// catalogServer tells peers as much of this node's sessions as each may know.
type catalogServer struct {
	store    *store.Store
	self     api.NodeRef
	rooms    Rooms
	describe func(*store.Tx, catalog.Session) api.Session
	salt     string // keeps a peer from guessing a path by its digest
}

type catalogRequest struct {
	After string `json:"after,omitempty"` // the last id of the previous page
}

type catalogPage struct {
	Sessions []listing `json:"sessions"` // in the order of their ids
	More     bool      `json:"more,omitempty"`
}

// listing is all that a peer learns of a session that it may list.
type listing struct {
	ID     string           `json:"id"`
	Title  string           `json:"title"`
	Folder string           `json:"folder"`
	Place  uint64           `json:"place"` // the same for the sessions of one folder, and telling nothing of its path
	Kind   api.SessionKind  `json:"kind"`
	State  api.SessionState `json:"state"`
}

func (cs *catalogServer) serveCatalog(_ context.Context, from api.Peer, req catalogRequest) (catalogPage, error) {
	if req.After != "" && !api.SessionID.Valid(req.After) {
		return catalogPage{}, api.Errorf(api.Invalid, "the place in the catalog is not a session id")
	}
	return store.Read(cs.store, func(tx *store.Tx) (page catalogPage, _ error) {
		for s := range cs.listedFor(tx, from, req.After) {
			if s.Archived || s.ID <= req.After {
				continue
			}
			if page.More = len(page.Sessions) == catalogPageSize; page.More {
				break
			}
			view := cs.describe(tx, s)
			page.Sessions = append(page.Sessions, listing{
				ID: s.ID, Title: s.Title, Folder: filepath.Base(s.Workspace), Place: cs.placeOf(s.Workspace), Kind: view.Kind, State: view.State,
			})
		}
		return page, nil
	})
}

func (cs *catalogServer) placeOf(workspace string) uint64 {
	sum := sha256.Sum256([]byte(cs.salt + workspace))
	return binary.BigEndian.Uint64(sum[:])
}

// listedFor yields the sessions that a peer may list, in the order of their ids, from first on.
func (cs *catalogServer) listedFor(tx *store.Tx, peer api.Peer, first string) iter.Seq[catalog.Session] {
	if peer.Has(api.GrantListSessions) {
		return catalog.From(tx, first)
	}
	return func(yield func(catalog.Session) bool) {
		ids := cs.rooms.Companions(tx, peer.ID)
		start, _ := slices.BinarySearch(ids, first)
		for _, id := range ids[start:] {
			if s, ok := catalog.Load(tx, id); ok && !yield(s) {
				return
			}
		}
	}
}

type findRequest struct {
	Ref  string     `json:"ref"`
	Mode api.Lookup `json:"mode,omitempty"`
}

// found is all that a peer learns by naming a session exactly: what it takes to invite it.
type found struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Closed bool   `json:"closed,omitempty"`
}

func (cs *catalogServer) serveFind(_ context.Context, from api.Peer, req findRequest) (found, error) {
	if err := catalog.CheckRef(req.Ref, req.Mode); err != nil {
		return found{}, err
	}
	return store.Read(cs.store, func(tx *store.Tx) (found, error) {
		s, err := catalog.LookupFor(tx, cs.self, from, cs.rooms.Companions, req.Ref, req.Mode)
		if err == nil && s.Archived {
			return found{}, catalog.NotFoundOn(cs.self, req.Ref)
		}
		return found{ID: s.ID, Title: s.Title, Closed: s.Closed}, err
	})
}
