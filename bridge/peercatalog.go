package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/peercall"
	"dshnode/node/usertext"
)

const (
	maxPeerSessions = 100_000 // what we are willing to read of one peer's catalog
	maxFolderName   = 1024
)

// FindOn returns the unarchived session that ref names, on a peer or, if peerRef is empty, on this node.
// A peer needs to give no grant, and tells only the id, the title and whether the session is closed.
func (b *Bridge) FindOn(ctx context.Context, peerRef, ref string, mode api.Lookup) (api.Session, error) {
	if peerRef == "" {
		if err := catalog.CheckMode(mode); err != nil {
			return api.Session{}, err
		}
		return b.lookup(ref, mode, catalog.ActiveOnly)
	}
	peer, err := b.cfg.Peers.FindPeer(peerRef)
	if err := cmp.Or(err, catalog.CheckRef(ref, mode)); err != nil {
		return api.Session{}, err
	}
	var f found
	if err := b.cfg.Peers.Call(ctx, peer.ID, methodFind, findRequest{ref, mode}, &f); err != nil {
		return api.Session{}, err
	}
	named := f.ID == usertext.Fold(ref) || usertext.Fold(f.Title) == usertext.Fold(ref) || naming.Shortens(ref, f.ID)
	if !api.SessionID.Valid(f.ID) || !catalog.IsName(f.Title) || !named {
		return api.Session{}, peercall.Malformed(peer)
	}
	s := api.Session{ID: f.ID, Title: f.Title}
	if f.Closed {
		s.State = api.SessionClosed
	}
	return s, nil
}

// ListOn returns the unarchived sessions that a peer shows this node, in the order of their titles.
func (b *Bridge) ListOn(ctx context.Context, peerRef string) ([]api.Session, error) {
	peer, err := b.cfg.Peers.FindPeer(peerRef)
	if err != nil {
		return nil, err
	}
	list, folders := []api.Session{}, folderNames{}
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
				return nil, peercall.Malformed(peer)
			}
			req.After = l.ID
			list = append(list, api.Session{ID: l.ID, Title: l.Title, Kind: l.Kind, Workspace: folders.of(l), State: l.State})
		}
		if more = page.More; more && len(page.Sessions) == 0 {
			return nil, peercall.Malformed(peer)
		}
	}
	slices.SortFunc(list, func(x, y api.Session) int {
		return cmp.Or(strings.Compare(x.Title, y.Title), strings.Compare(x.ID, y.ID))
	})
	return list, nil
}

func (l listing) valid() bool {
	states := []api.SessionState{api.SessionIdle, api.SessionRunning, api.SessionWaking, api.SessionOffline, api.SessionPaused, api.SessionClosed}
	return api.SessionID.Valid(l.ID) && catalog.IsName(l.Title) &&
		(l.Kind == api.Managed || l.Kind == api.Attached) && slices.Contains(states, l.State)
}

// folderNames numbers a peer's folders that share a name, from the second on.
type folderNames map[string]map[uint64]int // by name, and then by place

func (seen folderNames) of(l listing) string {
	name := usertext.InertExcerpt(l.Folder, maxFolderName)
	if seen[name] == nil {
		seen[name] = map[uint64]int{}
	}
	nth := cmp.Or(seen[name][l.Place], len(seen[name])+1)
	if seen[name][l.Place] = nth; nth > 1 {
		return fmt.Sprintf("%s (%d)", name, nth)
	}
	return name
}
