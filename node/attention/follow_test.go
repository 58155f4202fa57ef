package attention

import (
	"testing"

	"dshnode/node/api"
)

func TestAPeersItemsAreOnlyAboutItsOwnSessions(t *testing.T) {
	peer := api.Peer{}
	peer.ID, peer.Name = "birch's id", "birch"
	good := api.InboxItem{Kind: api.InboxPaused, To: member(api.NodeRef{ID: "another"}, api.SessionID.New(), "lead"), Text: "words", Retry: true}
	unknown, malformed := good, good
	unknown.Kind, unknown.To.ID, malformed.To.ID = "future", api.SessionID.New(), "--all"
	got := vet(peer, []api.InboxItem{unknown, malformed, good, good})
	if len(got) != 1 || got[0].To.Node != peer.Ref() || got[0].Text != "" || got[0].Retry || got[0].Summary != "lead on birch is paused" {
		t.Fatalf("got %+v", got)
	}
}
