package filespeed

import (
	"crypto/sha256"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

var (
	rivals      = flag.String("rivals", "", "the folder with croc and sshd that .ci/long fills; without it, only dshnode is timed")
	memoryBytes = flag.Int64("memory.bytes", 96<<20, "the size of the file that memory is watched for")
)

func TestMain(m *testing.M) {
	rig.Isolate()
	m.Run()
}

// The sender is at near, and the receiver at far.
const near, far = "127.0.0.1", "127.0.0.2"

// way is a program that moves a file from near to far.
type way struct {
	name string
	// send returns once the file is on the receiver's disk, and gives a way to read it there.
	send func(path string) (open func() io.ReadCloser)
}

func TestMemoryDoesNotGrowWithAFile(t *testing.T) {
	const most = 64_000_000
	p := newPair(t)
	path := writeFile(t, "random.bin", randomBytes(), *memoryBytes)
	rises := map[string]func() int64{"link": p.link.WatchMemory(), "owner": p.owner.WatchMemory()}
	checkCopy(t, path, p.send(path))
	for name, rise := range rises {
		t.Logf("for %d MiB, the %s's memory rose by %.1f MB", *memoryBytes>>20, name, float64(rise())/1e6)
		if rise() >= most {
			t.Errorf("the %s's memory rose by more than %d bytes", name, most)
		}
	}
}

func BenchmarkRandomBytes(b *testing.B) {
	// Compressing these would only slow croc down.
	race(b, ways(b, newPair(b), "--no-compress"), writeFile(b, "random.bin", randomBytes(), sized(512<<20)), "croc")
}

func BenchmarkLogAt10Mbits(b *testing.B) {
	ours := newPair(b)
	all, carried := ways(b, ours), throttle(b, "10mbit", ours.linkPort())
	for i, w := range all {
		all[i].send = func(path string) func() io.ReadCloser {
			before := carried()
			open := w.send(path)
			sent := carried() - before
			if sent < sized(1_000_000) {
				b.Fatalf("%s went round the slow line, which carried %d bytes", w.name, sent)
			}
			b.ReportMetric(float64(sent)/1e6, w.name+"-MB")
			return open
		}
	}
	race(b, all, writeFile(b, "build.log", newLog(), sized(50_000_000)), "croc", "scp")
}

// sized is size, except in a run that only checks that the benchmarks work.
func sized(size int64) int64 {
	if testing.Short() {
		return size / 64
	}
	return size
}

func ways(b *testing.B, p pair, crocFlags ...string) []way {
	ours := way{"dshnode", p.send}
	if *rivals == "" {
		return []way{ours}
	}
	return []way{ours, newSCP(b), newCroc(b, crocFlags)}
}

// race has the ways take turns, and reports the median seconds of each. It fails if one of toBeat was faster than dshnode.
func race(b *testing.B, ways []way, path string, toBeat ...string) {
	took := map[string][]float64{}
	for b.Loop() {
		for _, w := range ways {
			warm(b, 3*must.Get(os.Stat(path))(b).Size())
			syscall.Sync() // so that none pays for another's writes
			began := time.Now()
			open := w.send(path)
			took[w.name] = append(took[w.name], time.Since(began).Seconds())
			checkCopy(b, path, open)
		}
	}
	b.ReportMetric(0, "ns/op")
	median := map[string]float64{}
	for name, seconds := range took {
		b.Logf("%s: %.2f", name, seconds)
		slices.Sort(seconds)
		median[name] = seconds[len(seconds)/2]
		b.ReportMetric(median[name], name+"-s")
	}
	for _, name := range toBeat {
		if theirs, ran := median[name]; ran && theirs < median["dshnode"] && !testing.Short() {
			b.Errorf("%s took %.2f s, and dshnode %.2f", name, theirs, median["dshnode"])
		}
	}
}

// warm fills so much of the page cache, and frees it. A virtual machine may give idle memory back to its host, and the first write
// to it then takes several times as long. Without this, a way's time depends on what the one before it has just deleted.
func warm(t testing.TB, size int64) {
	zeros := must.Get(os.Open("/dev/zero"))(t)
	defer zeros.Close()
	must.OK(t, os.Remove(writeFile(t, "warm", zeros, size)))
}

func checkCopy(t testing.TB, path string, open func() io.ReadCloser) {
	t.Helper()
	digest := func(r io.ReadCloser) string {
		defer r.Close()
		sum := sha256.New()
		must.Get(io.Copy(sum, r))(t)
		return string(sum.Sum(nil))
	}
	if digest(open()) != digest(must.Get(os.Open(path))(t)) {
		t.Fatalf("the copy of %s differs", filepath.Base(path))
	}
}

// throttle limits what goes to far, in packets of a cable's size. It returns a count of the bytes that have. What leaves the
// link's port counts too, since the owner's own connection for a large file comes from near, as any that loopback dials does.
func throttle(b *testing.B, rate, linkPort string) (carried func() int64) {
	rig.Dshnode(b) // it skips unless this loopback is the test's own
	run := func(line string) string {
		words := strings.Fields(line)
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		if errors.Is(err, exec.ErrNotFound) {
			b.Skipf("needs iproute2: %v", err)
		} else if err != nil {
			b.Fatalf("%s: %v: %s", line, err, out)
		}
		return string(out)
	}
	run("ip link set lo mtu 1500")
	b.Cleanup(func() { run("ip link set lo mtu 65536") })
	run("tc qdisc add dev lo root handle 1: htb")
	b.Cleanup(func() { run("tc qdisc delete dev lo root") })
	// The class only sets those packets apart. Beneath it is the line of testnet/lab.
	run("tc class add dev lo parent 1: classid 1:1 htb rate 10gbit quantum 1500")
	run("tc qdisc add dev lo parent 1:1 handle 2: tbf rate " + rate + " burst 8kb latency 400ms")
	run("tc filter add dev lo parent 1: protocol ip u32 match ip dst " + far + " flowid 1:1")
	run("tc filter add dev lo parent 1: protocol ip u32 match ip sport " + linkPort + " 0xffff flowid 1:1")
	return func() int64 {
		var qdiscs [1]struct{ Bytes int64 }
		must.OK(b, json.Unmarshal([]byte(run("tc -json -statistics qdisc show dev lo parent 1:1")), &qdiscs))
		return qdiscs[0].Bytes
	}
}
