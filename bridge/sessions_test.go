package bridge_test

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCreateRefusesBadInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		for name, spoil := range map[string]func(*api.NewSession){
			"no title":           func(n *api.NewSession) { n.Title = " " },
			"escape in title":    func(n *api.NewSession) { n.Title = "a\x1b[2J" },
			"relative workspace": func(n *api.NewSession) { n.Workspace = "." },
			"missing workspace":  func(n *api.NewSession) { n.Workspace += "/missing" },
			"no command":         func(n *api.NewSession) { n.Command = nil },
			"empty program":      func(n *api.NewSession) { n.Command = []string{""} },
			"binary argument":    func(n *api.NewSession) { n.Command = []string{"cat", "\xff"} },
			"command and model":  func(n *api.NewSession) { n.Model = "big" },
		} {
			n := api.NewSession{Title: "worker", Workspace: r.Config.Home, Command: []string{"cat"}}
			spoil(&n)
			if code := CodeOf(r.Create(t.Context(), n)); code != api.Invalid {
				t.Errorf("%s: got %q", name, code)
			}
		}
		Equal(t, len(must.Get(r.List(true))(t)), 0)
	})
}

func TestLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		street := r.NewSession(" Straße ")
		impostor := r.NewSession(street)
		to := func(ref string, mode api.Lookup) string {
			return r.MustSend("", api.Send{To: ref, Text: "hi", Mode: mode}).To
		}
		Equal(t, to("\uFEFFＳＴＲＡＳＳＥ\r\n", ""), street)
		Equal(t, to(street, api.LookupAuto), street)
		Equal(t, to(street, api.LookupName), impostor)
		r.Refuses(api.NotFound, "", api.Send{To: "straße", Text: "hi", Mode: api.LookupID})

		twin := r.NewSession("strasse")
		message := r.Refuses(api.Ambiguous, "", api.Send{To: "straße", Text: "hi"})
		Contains(t, message, street)
		Contains(t, message, twin)
		must.Get(r.SetArchived(twin, true))(t)
		Equal(t, to("straße", ""), street)
		Equal(t, len(must.Get(r.List(false))(t)), 2)
		Equal(t, len(must.Get(r.List(true))(t)), 3)
		Equal(t, must.Get(r.SetArchived("straße", false))(t).ID, twin)
		must.Get(r.Rename(twin, "road"))(t)
		Equal(t, to("straße", ""), street)
		Equal(t, to("ROAD", ""), twin)
	})
}

func TestAnAgentIsKnownByItsOwnToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.Env = []string{"DSHNODE_TOKEN=" + "inherited", "PATH=/bin"} })
		s := r.NewSession("worker")
		r.Mention(s, "hold")
		env := r.Engine.Opened[0].Env
		Equal(t, strings.Join(env[:2], " "), "PATH=/bin DSHNODE_HOME="+r.Config.Home)
		token := strings.TrimPrefix(env[2], "DSHNODE_TOKEN=")
		Equal(t, CodeOf(r.Authenticate("inherited")), api.Forbidden)
		Equal(t, CodeOf(r.Authenticate("")), api.Forbidden)
		must.Get(r.SetArchived(s, true))(t)
		Equal(t, must.Get(r.Authenticate(token))(t).Session, s)
		r.Proceed()
		Equal(t, CodeOf(r.Authenticate(token)), api.Forbidden)
	})
}

func TestAPeerSeesTitlesAndFolderNamesOfActiveSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		Pair(a, b, api.GrantListSessions)
		ids := b.ManySessions(2*bridge.CatalogPageSize + 2)
		must.Get(b.SetArchived(ids[0], true))(t)
		list := must.Get(a.ListOn(t.Context(), "birch"))(t)
		Equal(t, len(list), len(ids)-1)
		if want := (api.Session{ID: ids[1], Title: "1", Kind: api.Managed, Workspace: "project", State: api.SessionOffline}); !reflect.DeepEqual(list[0], want) {
			t.Errorf("the peer sees %+v", list[0])
		}
		a.Refuses(api.NotFound, "", api.Send{Peer: "birch", To: "0", Text: "hi"})

		good := bridge.Listing{ID: ids[1], Title: "fine", Kind: api.Managed, State: api.SessionIdle}
		for name, page := range map[string]bridge.CatalogPage{
			"bad id":          {Sessions: []bridge.Listing{{ID: "s_\x00", Title: "fine", Kind: api.Managed, State: api.SessionIdle}}},
			"escape in title": {Sessions: []bridge.Listing{{ID: ids[1], Title: "\x1b[2J", Kind: api.Managed, State: api.SessionIdle}}},
			"unknown state":   {Sessions: []bridge.Listing{{ID: ids[1], Title: "fine", Kind: api.Managed, State: "odd"}}},
			"same page again": {Sessions: []bridge.Listing{good}, More: true},
			"endless nothing": {More: true},
		} {
			b.Net.Handle(bridge.MethodCatalog, func(context.Context, api.Peer, func(any) error) (any, error) { return page, nil })
			if code := CodeOf(a.ListOn(t.Context(), "birch")); code != api.Corrupt {
				t.Errorf("%s: got %q", name, code)
			}
		}
	})
}

func TestFindOnThisNodeFindsNoArchivedSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		old, active := r.NewSession("old"), r.NewSession("active")
		must.Get(r.SetArchived(old, true))(t)
		Equal(t, must.Get(r.FindOn(t.Context(), "", "ACTIVE", ""))(t).ID, active)
		Equal(t, must.Get(r.FindOn(t.Context(), "", active, api.LookupID))(t).ID, active)
		Equal(t, CodeOf(r.FindOn(t.Context(), "", active, api.LookupName)), api.NotFound)
		Equal(t, CodeOf(r.FindOn(t.Context(), "", "active", "guess")), api.Invalid)
		for _, ref := range []string{old, "old"} {
			Equal(t, CodeOf(r.FindOn(t.Context(), "", ref, api.LookupAuto)), api.NotFound)
		}
	})
}
