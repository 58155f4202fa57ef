package lab_test

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/testnet/lab"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
	"dshnode/weave/sealed"
)

func TestAGuestReachesOnlyItsOwnerThroughTheRelay(t *testing.T) {
	l := parallelLab(t)
	vps := l.Network(lab.Public).Host("vps").Up("")
	vps.Run("relay", "serve")
	desk, laptop := l.Network(lab.RandomNAT).Host("desk").Up(""), l.Network(lab.RandomNAT).Host("laptop").Up("")
	for _, n := range []*lab.Node{desk, laptop} {
		vps.Pair(n)
		n.Run("relay", "use", "vps")
	}
	agent := newSide(t, desk).agent
	desk.Run("room", "create", room)
	desk.Run("room", "invite", room, agent)
	made := must.Get(desk.Client.NewPass(t.Context(), room, api.NewPass{Name: "ci", To: []string{agent}}))(t)
	must.OK(t, unless(!made.Local, "a pass with a public relay is called local"))
	pass := made.Pass

	runner, program, folder := l.Network(lab.RandomNAT).Host("runner"), rig.Dshnode(t), t.TempDir()
	send := func(pass string, succeeds bool, words string) {
		t.Helper()
		var out bytes.Buffer
		cmd := exec.CommandContext(t.Context(), program, "send", room, "the build failed", "--to", agent, "--wait")
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = folder, []string{"DSHNODE_PASS=" + pass}, &out, &out
		began := time.Now()
		must.OK(t, runner.Do(cmd.Start))
		err := cmd.Wait()
		must.OK(t, unless((err == nil) == succeeds && strings.Contains(out.String(), words), "want %q, got %v: %s", words, err, &out))
		t.Logf("%q took %v", words, time.Since(began).Round(time.Millisecond))
	}
	send(pass, true, "THE BUILD FAILED")

	// The same key and relay, with another of the relay's peers as the owner.
	id := func(n *lab.Node) []byte { return []byte(must.Get(peer.Decode(n.ID))(t)) }
	raw := must.Get(sealed.Pass.Find(pass))(t)
	send(sealed.Pass.Seal(bytes.Replace(raw, id(desk), id(laptop), 1)), false, "its relay has not been told of this pass")

	desk.Run("room", "pass", "revoke", room, "ci")
	send(pass, false, "was revoked")
}
