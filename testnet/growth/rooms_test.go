package growth_test

import (
	"fmt"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/procs"
)

// linked is one link to many rooms of one owner. Each has ten messages, and the first a session of the link's.
type linked struct {
	*cluster
	link  *procs.Node
	rooms []string
}

func newLinked(b *testing.B, rooms int) *linked {
	l := &linked{cluster: newCluster(b, 1), rooms: make([]string, rooms)}
	l.each(rooms, 16, func(i int) (err error) {
		l.rooms[i], err = l.newRoom(fmt.Sprint("room ", i))
		for n := 0; n < 10 && err == nil; n++ {
			_, err = l.post(l.owner, l.rooms[i], api.Post{})
		}
		return err
	})
	l.link, l.room = l.links[0], l.rooms[0]
	l.addSessions(l.link, 1)
	return l
}

func (l *linked) online() int {
	l.awaitOnline(l.link, l.rooms...)
	return len(l.rooms)
}

func BenchmarkRooms(b *testing.B) {
	type row = work[*linked]
	stopLink := func(l *linked) { l.online(); l.link.Stop() }
	for b.Loop() {
		c := compare(b, scaled(100, 2), "linked rooms", newLinked)
		c.row(row{name: "A post on the link", rounds: 51, do: func(l *linked) int { return l.posts(l.link, batch, 1) }})
		c.row(row{name: "A mention, until `done`", rounds: 201, do: func(l *linked) int { l.wakeAll(1); return 1 }})
		c.row(startUp("The link's start-up", func(l *linked) *procs.Node { return l.link }, stopLink))
		c.row(row{name: "The same until all are online, per room", rounds: 7, before: stopLink, do: func(l *linked) int { l.link.Start(); return l.online() }})
		c.row(startUp("The owner's start-up", func(l *linked) *procs.Node { return l.owner }, func(l *linked) { l.online(); l.owner.Stop() }))
		idle(c)
	}
}

// idle compares what the two nodes of a side use while nothing happens. Both sides rest at once.
func idle(c *comparison[*linked]) {
	var before, resident, cpu [2]float64
	for i, l := range c.sides {
		l.online()
		before[i] = millis(usage(l).CPU)
	}
	rest := scaled(10*time.Second, 100*time.Millisecond)
	time.Sleep(rest)
	for i, l := range c.sides {
		u, rooms := usage(l), float64(len(l.rooms))
		resident[i], cpu[i] = float64(u.Resident)/1e6/rooms, (millis(u.CPU)-before[i])/rest.Seconds()/rooms
	}
	const name = "Resident memory, and an idle second, per room"
	fmt.Printf("| %s | %s | %s |\n", name, c.judge(name, "MB", resident[0], resident[1]), c.judge(name, "ms", cpu[0], cpu[1]))
}
