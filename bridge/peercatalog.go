package bridge

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	methodCatalog = "bridge.catalog"

	catalogPageSize = 500     // sessions in one answer: under a megabyte with the longest names
	maxPeerSessions = 100_000 // what we are willing to read of one peer's catalog
	maxFolderName   = 1024
)

type catalogRequest struct {
	After string `json:"after,omitempty"` // the last id of the previous page
}

type catalogPage struct {
	Sessions []listing `json:"sessions"` // in the order of their ids
	More     bool      `json:"more,omitempty"`
}

// listing is all that a peer learns of a session.
type listing struct {
	ID     string           `json:"id"`
	Title  string           `json:"title"`
	Folder string           `json:"folder"`
	Kind   api.SessionKind  `json:"kind"`
	State  api.SessionState `json:"state"`
}

func (b *Bridge) serveCatalog(_ context.Context, _ api.Peer, req catalogRequest) (catalogPage, error) {
	if req.After != "" && !api.SessionID.Valid(req.After) {
		return catalogPage{}, api.Errorf(api.Invalid, "the place in the catalog is not a session id")
	}
	return store.Read(b.cfg.Store, func(tx *store.Tx) (page catalogPage, _ error) {
		for _, s := range store.Scan[session](tx, store.Range{Prefix: sessions, From: store.Key(req.After)}) {
			if s.Archived || s.ID == req.After {
				continue
			}
			if page.More = len(page.Sessions) == catalogPageSize; page.More {
				break
			}
			view := b.describe(tx, s)
			page.Sessions = append(page.Sessions,
				listing{ID: s.ID, Title: s.Title, Folder: filepath.Base(s.Workspace), Kind: view.Kind, State: view.State})
		}
		return page, nil
	})
}

// ListOn returns a peer's unarchived sessions, in the order of their titles.
func (b *Bridge) ListOn(ctx context.Context, peerRef string) ([]api.Session, error) {
	peer, err := b.cfg.Peers.FindPeer(peerRef)
	if err != nil {
		return nil, err
	}
	list := []api.Session{}
	for req, more := (catalogRequest{}), true; more; {
		var page catalogPage
		if err := b.cfg.Peers.Call(ctx, peer.ID, methodCatalog, req, &page); err != nil {
			return nil, err
		}
		if len(list)+len(page.Sessions) > maxPeerSessions {
			return nil, api.Errorf(api.Limit, "%s lists more than the limit of %d sessions; archive some there", peer.Name, maxPeerSessions)
		}
		for _, l := range page.Sessions {
			if !l.valid() || l.ID <= req.After {
				return nil, malformed(peer)
			}
			req.After = l.ID
			list = append(list, api.Session{
				ID: l.ID, Title: l.Title, Kind: l.Kind, Workspace: api.Excerpt(api.Inert(l.Folder), maxFolderName), State: l.State,
			})
		}
		if more = page.More; more && len(page.Sessions) == 0 {
			return nil, malformed(peer)
		}
	}
	slices.SortFunc(list, func(x, y api.Session) int {
		return cmp.Or(strings.Compare(x.Title, y.Title), strings.Compare(x.ID, y.ID))
	})
	return list, nil
}

func (l listing) valid() bool {
	states := []api.SessionState{api.SessionIdle, api.SessionRunning, api.SessionWaking, api.SessionOffline, api.SessionClosed}
	return api.SessionID.Valid(l.ID) && isName(l.Title) &&
		(l.Kind == api.Managed || l.Kind == api.Attached) && slices.Contains(states, l.State)
}

func isName(name string) bool {
	clean, err := api.CleanName("name", name)
	return err == nil && clean == name
}

func malformed(peer api.Peer) error {
	return api.Errorf(api.Corrupt, "%s sent a malformed answer; check that both nodes run the same version", peer.Name)
}
