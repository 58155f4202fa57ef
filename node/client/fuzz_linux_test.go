package client

import "testing"

// FuzzStat shows that a process can't claim another parent or terminal by the name that it gives itself.
func FuzzStat(f *testing.F) {
	f.Add("sh")
	f.Add("a) S 1 1 1 0 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		got, ok := parseStat([]byte("9 (" + name + ") S 7 9 9 34816 9 0 0 0 0 0 0 0 0 0 20 0 1 0 555 0 0\n"))
		if want := (Process{Name: name, parent: 7, terminal: 34816, started: "555"}); !ok || got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
