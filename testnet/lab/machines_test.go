package lab_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/lab"
	"dshnode/testnet/must"
)

func TestOnePersonSetsUpThreeMachinesAndLosesTheLaptop(t *testing.T) {
	l := parallelLab(t)
	lan := l.Network(lab.RandomNAT)
	vps, desk, laptop := l.Network(lab.Public).Host("vps").Up(""), lan.Host("desk").Up(""), lan.Host("laptop").Up("")
	for _, n := range []*lab.Node{desk, vps} {
		laptop.Run("pair", strings.TrimSpace(n.Run("pair", "--mine")), "--mine")
	}

	// All else is typed on the laptop.
	laptop.Run("peer", "introduce", "desk", "vps", "--allow", "wake")
	laptop.Run("relay", "serve", "--peer", "vps")
	laptop.Run("relay", "use", "vps", "--peer", "desk")
	laptop.Run("room", "create", room, "--on", "vps")
	workspace := t.TempDir()
	laptop.Run("session", "new", "builder", "--peer", "desk", "--dir", workspace, "--room", room, "--reply", "--", "sh", "-c", "tee -a heard; echo >>heard")
	heard := func() []string {
		return strings.Fields(string(must.Get(os.ReadFile(filepath.Join(workspace, "heard")))(t)))
	}
	awaitDelivery := func(text string, want api.DeliveryState) {
		t.Helper()
		l.Await(func() error {
			page := must.Get(desk.Client.Read(t.Context(), room, api.Read{}))(t)
			i := slices.IndexFunc(page.Messages, func(m api.Message) bool { return m.Text == text })
			return unless(i >= 0 && page.Messages[i].Deliveries[0].State == want, "desk has %+v", page.Messages)
		})
	}
	l.Await(func() error {
		_, err := laptop.Try("send", room, "home", "--to", "builder", "--key", "home", "--wait")
		return err
	})

	laptop.Move(l.Network(lab.RandomNAT))
	laptop.AwaitPeer(desk, api.Online, "relay")
	laptop.AwaitPeer(vps, api.Online, "")
	laptop.Run("session", "send", "builder", "direct", "--peer", "desk", "--wait")
	laptop.Run("send", room, "away", "--to", "builder", "--wait")

	// The thief's first post is with the VPS before that goes off, and waits for a desk that is off too.
	desk.Stop()
	laptop.Run("send", room, "stolen", "--to", "builder")
	vps.Stop()
	desk.Start()
	if told := desk.Run("peer", "lost", "laptop"); !strings.Contains(told, "vps") {
		t.Errorf("it does not say that vps is still to hear:\n%s", told)
	}
	vps.Start()
	awaitDelivery("stolen", api.Dropped)
	l.Await(func() error { return unless(vps.Peer(laptop).Unconfirmed, "vps has %+v", vps.Peer(laptop)) })

	// It reaches neither, even from the desk's own network.
	laptop.Move(lan)
	for _, n := range []*lab.Node{desk, vps} {
		if out, err := laptop.Try("session", "list", "--peer", n.Name); err == nil {
			t.Errorf("the laptop still reaches %s:\n%s", n.Name, out)
		}
	}
	if m := must.Get(laptop.Client.Post(t.Context(), room, api.Post{Text: "late", Mentions: []string{"builder"}}))(t); m.State != api.Queued {
		t.Errorf("the laptop's post is %+v", m)
	}
	vps.Run("send", room, "after", "--to", "builder", "--wait")
	if got := heard(); !slices.Equal(got, []string{"home", "direct", "away", "after"}) {
		t.Errorf("the agent heard %q", got)
	}
}
