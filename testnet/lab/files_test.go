package lab_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/lab"
	"dshnode/testnet/must"
)

// routes start a job whose nodes reach each other in one way.
var routes = []struct {
	via   string
	start func(testing.TB, *lab.Lab) *job
}{
	{"quic", func(t testing.TB, l *lab.Lab) *job { return without(t, l, lab.TCP) }},
	{"tcp", func(t testing.TB, l *lab.Lab) *job { return without(t, l, lab.UDP) }},
	{"relay", func(t testing.TB, l *lab.Lab) *job { j, _ := behindNATs(t, l, lab.RandomNAT); return j }},
}

func without(t testing.TB, l *lab.Lab, blocked lab.Packets) *job {
	server, laptop := serverAndLaptop(l)
	laptop.Drop(lab.Both, blocked)
	return pairAndStart(t, l, server, laptop)
}

// asker is the other sender. It never replies, or two agents would answer each other until the wake budget is spent.
const asker = "asker"

// fullLine is a job whose guest has a line of 1 Mbit/s, which a file fills one way for longer than any test lasts.
type fullLine struct {
	*job
	from, to *side
	logged   string // by the guest, before the file
}

// fillLine has the person on one side post the file. An owner's moves because the guest asks for it.
func fillLine(j *job, via string, way lab.Direction) fullLine {
	const size = 32 << 20
	j.await(api.Online, via)
	j.guest.Throttle(1000)
	f := fullLine{job: j, from: j.guest, to: j.owner, logged: j.guest.Log()}
	if way == lab.In {
		f.from, f.to = f.to, f.from
	}
	f.from.Run("session", "new", asker, "--dir", f.from.workspace(), "--", "true")
	invite := []string{"room", "invite", room, asker}
	if f.from == j.guest {
		invite = append(invite, "--peer", j.guest.Name)
	}
	j.owner.Run(invite...)
	j.lab.Await(func() error {
		_, err := f.from.Client.Post(j.t.Context(), room, api.Post{As: asker, Text: "hello"})
		return err
	})
	upload := must.Get(f.from.Client.Upload(j.t.Context(), "random.bin", size, io.LimitReader(rand.Reader, size)))(j.t)
	m := must.Get(f.from.Client.Post(j.t.Context(), room, api.Post{Attach: api.Attach{Uploads: []api.Upload{upload}}}))(j.t)
	if way == lab.In {
		j.lab.Await(func() error { _, err := j.guest.Client.Message(j.t.Context(), room, m.ID); return err })
		go func(ctx context.Context) {
			if body, err := j.guest.Client.OpenFile(ctx, room, m.ID, upload.Name); err == nil {
				defer body.Close()
				_, _ = io.Copy(io.Discard, body)
			}
		}(j.t.Context())
	}
	return f
}

func (f fullLine) carried() int {
	out, in := f.guest.Carried()
	return max(out, in)
}

// awaitMore waits until the line has carried this many more bytes.
func (f fullLine) awaitMore(bytes int) {
	want := f.carried() + bytes
	f.lab.Await(func() error { return unless(f.carried() >= want, "the line has carried only %d bytes", f.carried()) })
}

// overtake has the asker, beside the file's sender, mention the other node's agent, and waits until that one's turn has started.
func (f fullLine) overtake() {
	m := must.Get(f.from.Client.Post(f.t.Context(), room, api.Post{As: asker, Text: "ship it", Mentions: []string{f.to.agent}}))(f.t)
	f.lab.Await(func() error { return unless(slices.Contains(f.turns(f.to), m.ID), "%+v has not arrived", m) })
}

func (f fullLine) checkUncut() {
	since := strings.TrimPrefix(f.guest.Log(), f.logged)
	must.OK(f.t, unless(!strings.Contains(since, "peer is"), "the connection was cut:\n%s", since))
}

func TestAMentionOvertakesAFile(t *testing.T) {
	for _, route := range routes {
		t.Run(route.via, func(t *testing.T) {
			f := fillLine(route.start(t, parallelLab(t)), route.via, lab.Out)
			f.awaitMore(1_000_000) // which takes longer than heartbeats may be missing
			f.overtake()
			f.awaitMore(100_000)
			f.checkUncut()
		})
	}
}

// BenchmarkMentionBesideAFile times from the start of a post until its mention has started a turn.
func BenchmarkMentionBesideAFile(b *testing.B) {
	for _, route := range routes {
		for _, way := range []lab.Direction{lab.Out, lab.In} {
			b.Run(fmt.Sprint(route.via, map[lab.Direction]string{lab.Out: "-up", lab.In: "-down"}[way]), func(b *testing.B) {
				f := fillLine(route.start(b, lab.New(b)), route.via, way)
				f.awaitMore(10_000)
				time.Sleep(long(5 * time.Second)) // for every buffer on the way to fill
				var took []float64
				before, began := f.carried(), time.Now()
				for b.Loop() {
					from := time.Now()
					f.overtake()
					took = append(took, time.Since(from).Seconds())
					time.Sleep(long(time.Second))
				}
				f.checkUncut()
				report(b, took)
				must.OK(b, unless(testing.Short() || slices.Max(took) <= 2, "a mention took more than 2 s: %.2f", took))
				b.ReportMetric(float64(f.carried()-before)*8/1000/time.Since(began).Seconds(), "kbit/s")
			})
		}
	}
}
