package store

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// model is what a store should hold, as a plain map.
type model map[Key]int

func (m model) scan(r Range) []Key {
	var keys []Key
	for _, k := range slices.Sorted(maps.Keys(m)) {
		rest, ok := strings.CutPrefix(string(k), string(r.Prefix))
		if ok && (r.From == "" || Key(rest) == r.From || Key(rest) < r.From == r.Reverse) {
			keys = append(keys, Key(rest))
		}
	}
	if r.Reverse {
		slices.Reverse(keys)
	}
	return keys
}

// Few parts, so that keys collide; with one that extends another, and numbers at both extremes.
func drawPrefix(t *rapid.T, root Key) Key {
	return root.Str(rapid.SampledFrom([]string{"", "a", "ab"}).Draw(t, "part"))
}

func drawNum(t *rapid.T) Key {
	return Key("").Num(rapid.SampledFrom([]uint64{0, 1, 255, 256, math.MaxUint64 - 1, math.MaxUint64}).Draw(t, "number"))
}

// step does one random thing to both tx and m, and compares what they read.
func (m model) step(t *rapid.T, tx *Tx, root Key, writable bool) {
	prefix := drawPrefix(t, root)
	key := prefix + drawNum(t)
	actions := []string{"get", "scan"}
	if writable {
		actions = []string{"put", "put", "put", "delete", "get", "scan", "scan and delete"}
	}
	switch action := rapid.SampledFrom(actions).Draw(t, "action"); action {
	case "put":
		m[key] = rapid.Int().Draw(t, "value")
		tx.Put(key, m[key])
	case "delete":
		delete(m, key)
		tx.Delete(key)
	case "get":
		want, wantOK := m[key]
		if got, ok := Get[int](tx, key); got != want || ok != wantOK {
			t.Fatalf("Get(%q) = %d, %v; want %d, %v", key, got, ok, want, wantOK)
		}
	default:
		r := Range{Prefix: prefix, Reverse: rapid.Bool().Draw(t, "reverse")}
		if rapid.Bool().Draw(t, "whole table") {
			r.Prefix = root
		}
		if rapid.Bool().Draw(t, "from") {
			r.From = key[len(r.Prefix):]
		}
		want, limit := m.scan(r), rapid.IntRange(1, 20).Draw(t, "limit")
		if got := slices.Collect(Keys(tx, r)); !slices.Equal(got, want) {
			t.Fatalf("Keys(%#v) = %q, want %q", r, got, want)
		}
		var got []Key
		for rest, v := range Scan[int](tx, r) {
			if v != m[r.Prefix+rest] {
				t.Fatalf("Scan gave %d at %q, want %d", v, rest, m[r.Prefix+rest])
			}
			if action == "scan and delete" {
				delete(m, r.Prefix+rest)
				tx.Delete(r.Prefix + rest)
			}
			if got = append(got, rest); len(got) == limit {
				break
			}
		}
		if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("Scan(%#v) = %q, want %q", r, got, want)
		}
	}
}

// An update reads through three layers: its own writes, its group's, and Badger.
func TestTheStoreBehavesLikeAMap(t *testing.T) {
	s := open(t, Options{})
	var run uint64
	rapid.Check(t, func(t *rapid.T) {
		run++
		root, m := table.Num(run), model{}
		update := func(tx *Tx) error {
			next := maps.Clone(m)
			for range rapid.IntRange(1, 12).Draw(t, "steps") {
				next.step(t, tx, root, true)
			}
			if rapid.IntRange(0, 4).Draw(t, "fail") == 4 {
				return errRefused
			}
			m = next
			return nil
		}
		for range rapid.IntRange(1, 6).Draw(t, "groups") {
			for _, err := range together(s, slices.Repeat([]func(*Tx) error{update}, rapid.IntRange(1, 4).Draw(t, "updates"))...) {
				if err != nil && !errors.Is(err, errRefused) {
					t.Fatal(err)
				}
			}
			if err := s.View(func(tx *Tx) error {
				m.step(t, tx, root, false)
				if got, want := slices.Collect(Keys(tx, Range{Prefix: root})), m.scan(Range{Prefix: root}); !slices.Equal(got, want) {
					t.Fatalf("synced %q, want %q", got, want)
				}
				return nil
			}); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestKeysSplitAsTheyWereBuilt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, s := rapid.Uint64().Draw(t, "n"), rapid.StringMatching(`[^\x00]*`).Draw(t, "s")
		gotN, rest := Key("").Num(n).Str(s).Num(n).CutNum()
		if gotS, rest := rest.CutStr(); gotN != n || gotS != s || rest != Key("").Num(n) {
			t.Fatalf("got %d, %q, %q", gotN, gotS, rest)
		}
	})
}
