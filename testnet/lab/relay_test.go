package lab_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/lab"
	"dshnode/testnet/must"
)

var (
	relayFor   = flag.Duration("relay.for", 5*time.Second, "how long a room stays on one relayed connection")
	relayBytes = flag.Int("relay.bytes", 2*bulkBytes, "how much it posts over that connection")
)

// behindNATs starts a job between two hosts that can pair only through their relay.
func behindNATs(t testing.TB, l *lab.Lab, kind lab.Kind) (j *job, vps *lab.Node) {
	t.Helper()
	vps = l.Network(lab.Public).Host("vps").Up("")
	vps.Run("relay", "serve")
	desk, laptop := l.Network(kind).Host("desk").Up(""), l.Network(kind).Host("laptop").Up("")
	for _, n := range []*lab.Node{desk, laptop} {
		vps.Pair(n)
		n.Run("relay", "use", "vps")
	}
	return pairAndStart(t, l, desk, laptop), vps
}

func (j *job) direct() error {
	there, back := j.owner.Peer(j.guest.Node), j.guest.Peer(j.owner.Node)
	paths := []string{"quic", "tcp"}
	return unless(slices.Contains(paths, there.Via) && slices.Contains(paths, back.Via), "not direct: %+v and %+v", there, back)
}

func TestTwoNATsEndDirect(t *testing.T) {
	l := parallelLab(t)
	j, vps := behindNATs(t, l, lab.NAT)
	l.Await(j.direct)

	// From a new network the way back is the relay again, and this time it is busy as it is replaced.
	j.guest.Unplug()
	j.await(api.Offline, "")
	for range 20 {
		j.askWhileApart()
	}
	j.bulk()
	j.guest.Move(l.Network(lab.NAT))
	j.await(api.Online, "")
	l.Await(func() error {
		j.ask()
		return j.direct()
	})
	j.settle()

	vps.Kill()
	j.work()
}

func TestTwoRandomNATsStayRelayed(t *testing.T) {
	l := parallelLab(t)
	j, vps := behindNATs(t, l, lab.RandomNAT)
	j.await(api.Online, "relay")
	listsPath(t, l, j.guest.Node, j.owner.Node)
	began, before := time.Now(), j.guest.Log()
	for posted := 0; posted < *relayBytes; posted += 2 * bulkBytes {
		j.bulk()
	}
	j.work()
	throughout(t, *relayFor-time.Since(began), func() error {
		return unless(j.guest.Peer(j.owner.Node).Via == "relay", "the path is now %+v", j.guest.Peer(j.owner.Node))
	})
	j.work()

	// A connection that is cut is redialled too soon for polling to see it, but the log has each one.
	const connected = "peer is online"
	must.OK(t, unless(strings.Contains(before, connected), "the log no longer says %q", connected))
	since := strings.TrimPrefix(j.guest.Log(), before)
	must.OK(t, unless(!strings.Contains(since, connected), "the connection was cut:\n%s", since))
	carried := sent(vps.Host)
	must.OK(t, unless(carried > *relayBytes, "the relay sent only %d bytes", carried))
	t.Logf("one connection lasted %v, and the relay sent %.1f MB", time.Since(began).Round(time.Second), float64(carried)/1e6)
}

func TestTheRelayGoesDownAndComesBack(t *testing.T) {
	l := parallelLab(t)
	j, vps := behindNATs(t, l, lab.RandomNAT)
	awaitWarning := func(want bool) {
		t.Helper()
		for _, s := range j.sides() {
			l.Await(func() error {
				status, err := s.Client.Status(t.Context())
				must.OK(t, err)
				warned := slices.ContainsFunc(status.Warnings, func(w string) bool { return strings.Contains(w, "relay") })
				return unless(warned == want, "%s warns of %q", s.Name, status.Warnings)
			})
		}
	}
	awaitWarning(false)
	vps.Kill()
	j.ask()
	j.await(api.Offline, "")
	awaitWarning(true)
	j.askWhileApart()
	vps.Start()
	j.settle()
	j.await(api.Online, "relay")
	awaitWarning(false)
}

// desk and attic can meet only through vps, which attic doesn't know when the command begins.
func TestAnIntroductionGoesThroughARelay(t *testing.T) {
	l := parallelLab(t)
	up := func(kind lab.Kind, name string) *lab.Node { return l.Network(kind).Host(name).Up("") }
	laptop, vps, desk, attic := up(lab.Public, "laptop"), up(lab.Public, "vps"), up(lab.RandomNAT, "desk"), up(lab.RandomNAT, "attic")
	for _, n := range []*lab.Node{vps, desk, attic} {
		laptop.Pair(n)
		n.Run("peer", "allow", "laptop", "manage")
	}
	laptop.Run("peer", "introduce", "desk", "vps")
	laptop.Run("relay", "serve", "--peer", "vps")
	laptop.Run("relay", "use", "vps", "--peer", "desk")
	laptop.Run("peer", "introduce", "attic", "--all")
	p := attic.Peer(desk.Node)
	must.OK(t, unless(p.Via == "relay" && p.IntroducedBy.Name == "laptop", "attic sees %+v", p))
}
