package growth_test

import (
	"testing"

	"dshnode/testnet/procs"
)

// team is a room whose sessions are all on one node.
type team struct {
	*cluster
	host     *procs.Node
	sessions int
}

// newTeam puts the sessions on the owner or, if there is one, on its link.
func newTeam(b *testing.B, sessions, links int) *team {
	t := &team{cluster: newCluster(b, links), sessions: sessions}
	var err error
	t.room, err = t.newRoom("team")
	t.must(err)
	t.host = t.processes()[links]
	t.addSessions(t.host, sessions)
	return t
}

func smallTeam() int { return scaled(90, 2) }

// broadcasts makes as many deliveries on either side, so that both have as full a log.
func (t *team) broadcasts() (deliveries int) {
	for ; deliveries < 10*smallTeam(); deliveries += t.sessions {
		t.wakeAll(t.sessions)
	}
	return deliveries
}

func BenchmarkSessions(b *testing.B) {
	for links, where := range []string{"owner", "link"} {
		b.Run(where, func(b *testing.B) {
			for b.Loop() {
				c := compare(b, smallTeam(), "sessions on the "+where, func(b *testing.B, size int) *team { return newTeam(b, size, links) })
				c.row(work[*team]{name: "`all`, until `done`, per delivery", rounds: 3, do: (*team).broadcasts})
				c.row(startUp("Start-up", func(t *team) *procs.Node { return t.host }, func(t *team) { t.host.Stop() }))
			}
		})
	}
}
