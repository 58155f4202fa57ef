package attention

import (
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
)

var birch = api.Peer{ID: "birch's id", Name: "birch"}

func TestAPeersItemsAreOnlyAboutItsOwnSessions(t *testing.T) {
	good := api.InboxItem{Kind: api.InboxPaused, To: member(api.NodeRef{ID: "another"}, api.SessionID.New(), "lead"), Text: "words", Retry: true}
	unknown, malformed := good, good
	unknown.Kind, unknown.To.ID, malformed.To.ID = "future", api.SessionID.New(), "--all"
	got := vet(birch, api.Inbox{Items: []api.InboxItem{unknown, malformed, good, good}}).Items
	if len(got) != 1 || got[0].To.Node != birch.Ref() || got[0].Text != "" || got[0].Retry || got[0].Summary != "lead on birch is paused" {
		t.Fatalf("got %+v", got)
	}
}

func TestAPeersItemNamesThatPeerAndHasOnlyIDsForIDs(t *testing.T) {
	good := api.InboxItem{
		Kind: api.InboxMention, RoomID: api.RoomID.New(), Room: "re\nlease", Message: api.MessageID.New(), Seq: 4, From: api.Member{Alias: "lead"},
		Text: strings.Repeat("x", 9999), Node: api.NodeRef{ID: "another"}, Command: "false", Futile: true, Task: "--all",
	}
	it, sound := vetItem(birch, good)
	if !sound || it.Node != birch.Ref() || it.Command != "" || it.Futile || it.Task != "" || len(it.Text) > maxExcerpt ||
		strings.Contains(it.Summary, "\n") || !strings.HasSuffix(it.Summary, "(on birch)") {
		t.Errorf("got %+v", it)
	}
	for name, spoil := range map[string]func(*api.InboxItem){
		"room":    func(it *api.InboxItem) { it.RoomID = "release" },
		"message": func(it *api.InboxItem) { it.Message = "4" },
		"task":    func(it *api.InboxItem) { it.Kind = api.InboxTask },
		"state":   func(it *api.InboxItem) { it.Kind, it.State = api.InboxDelivery, "odd" },
		"session": func(it *api.InboxItem) {
			it.Kind, it.State, it.Retry, it.To.ID = api.InboxDelivery, api.Failed, true, "lead"
		},
		"time": func(it *api.InboxItem) { it.Since = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) },
	} {
		bad := good
		spoil(&bad)
		if _, sound := vetItem(birch, bad); sound {
			t.Errorf("a bad %s passes", name)
		}
	}
}

func TestAPeerCrowdsOutOnlyItsOwnItems(t *testing.T) {
	items := []api.InboxItem{{Kind: api.InboxMention, ID: "own"}}
	for range maxPerKind + 1 {
		items = append(items, api.InboxItem{Kind: api.InboxMention, Node: birch.Ref(), Since: time.Now()})
	}
	if list := bounded(items); list.Items[0].ID != "own" || list.Omitted != 1 {
		t.Errorf("it starts with %+v, and omits %d", list.Items[0], list.Omitted)
	}
}

func TestNewsIsToldOnceEachTimeThatItHappens(t *testing.T) {
	var news told
	for i, step := range []struct {
		source string
		first  bool
	}{{"here", true}, {"birch", false}, {"birch", true}, {"here", false}, {"here", true}} {
		if news.first("failure", step.source) != step.first {
			t.Errorf("step %d: want %t", i, step.first)
		}
	}
}

func TestWhatHappensAgainAfterADismissalIsNewsFromAnySource(t *testing.T) {
	var news told
	news.first("failure", "laptop")
	news.forget("failure")
	if !news.first("failure", "desk") || news.first("failure", "laptop") {
		t.Error("the second failure was not announced just once")
	}
}
