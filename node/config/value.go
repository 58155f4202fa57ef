package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
	"dshnode/node/web/door"
)

// value is a value in the file, with the full name and the line of its key.
type value struct {
	*yaml.Node
	key  string
	line int
}

func (v value) isEmpty() bool { return v.Kind == yaml.ScalarNode && v.ShortTag() == "!!null" }

// mustBe is the error for a value that is not what its key takes.
func (v value) mustBe(want string) error {
	got := strconv.Quote(usertext.Excerpt(v.Value, api.MaxName))
	switch {
	case v.Kind == yaml.MappingNode:
		got = "a set of keys"
	case v.Kind == yaml.SequenceNode:
		got = "a list"
	case v.isEmpty():
		got = "empty"
	}
	return fmt.Errorf("line %d: %s must be %s, but is %s", v.line, cmp.Or(v.key, "the file"), want, got)
}

// each visits the entries of a mapping. One whose entries are all commented out has none.
func (v value) each(visit func(name string, entry value) error) error {
	if v.isEmpty() {
		return nil
	}
	if v.Kind != yaml.MappingNode {
		return v.mustBe("a set of `key: value` lines")
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(v.Content, 2) {
		name := pair[0].Value
		entry := value{
			Node: cmp.Or(pair[1].Alias, pair[1]),
			key:  strings.TrimPrefix(v.key+"."+name, "."),
			line: pair[0].Line,
		}
		if first, twice := lines[name]; twice {
			return fmt.Errorf("line %d: %s is already set on line %d; keep one of the two", entry.line, entry.key, first)
		}
		lines[name] = entry.line
		if err := visit(name, entry); err != nil {
			return err
		}
	}
	return nil
}

// setting checks one value and stores it.
type setting func(value) error

func section(keys map[string]setting) setting {
	return func(v value) error {
		return v.each(func(name string, entry value) error {
			if set, known := keys[name]; known {
				return set(entry)
			}
			return fmt.Errorf("line %d: unknown key %q; the keys here are %s",
				entry.line, entry.key, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
		})
	}
}

// table is a mapping whose keys the user chooses.
func table[T any](into *map[string]T, of func(*T) setting) setting {
	return func(v value) error {
		return v.each(func(name string, entry value) error {
			var item T
			if err := of(&item)(entry); err != nil {
				return err
			}
			if *into == nil {
				*into = map[string]T{}
			}
			(*into)[name] = item
			return nil
		})
	}
}

func count(into *int) setting { return countUpTo(into, math.MaxInt32) }

func countUpTo(into *int, most int64) setting {
	return func(v value) error {
		// Always decimal: YAML would read 010 as 8, and 1.5 as 1.
		n, err := strconv.ParseInt(strings.ReplaceAll(v.Value, "_", ""), 10, 32)
		if err != nil || n < 1 || n > most {
			return v.mustBe(fmt.Sprintf("a whole number from 1 to %d", most))
		}
		*into = int(n)
		return nil
	}
}

func size(into *int64) setting {
	return func(v value) error {
		n, err := humanize.ParseBytes(strings.ReplaceAll(usertext.Fold(v.Value), "_", ""))
		// The parser drops commas, and would read 1,5 GB as 15 GB.
		if err != nil || n < 1 || n > 1<<50 || strings.Contains(usertext.Fold(v.Value), ",") {
			return v.mustBe("a size from 1 byte to 1 PiB, such as 1GiB or 500 MB")
		}
		*into = int64(n)
		return nil
	}
}

func duration(into *time.Duration) setting {
	return func(v value) (err error) {
		if *into, err = time.ParseDuration(v.Value); err != nil || *into <= 0 {
			return v.mustBe("a time above zero in s, m or h, such as 90s, 30m or 168h")
		}
		return nil
	}
}

func flag(into *bool) setting {
	return func(v value) error {
		if v.isEmpty() || v.Decode(into) != nil {
			return v.mustBe("true or false")
		}
		return nil
	}
}

func (c *Config) engineID(into *string) setting {
	return func(v value) (err error) {
		if *into, err = naming.Clean("engine", v.Value); err != nil || v.isEmpty() {
			return v.mustBe("an engine's id, such as deepseek")
		}
		c.engineChoices = append(c.engineChoices, v)
		return nil
	}
}

func command(into *[]string) setting {
	return func(v value) error {
		if v.Decode(into) != nil || len(*into) != len(v.Content) || len(*into) > 0 && (*into)[0] == "" {
			return v.mustBe("a list of words that starts with a program, such as [notify-send, dshnode]")
		}
		return nil
	}
}

func addresses(into *[]string) setting {
	return func(v value) error {
		if !v.isEmpty() && v.Kind != yaml.SequenceNode {
			return v.mustBe(`a list, such as ["203.0.113.7:4100"]`)
		}
		for _, item := range v.Content {
			entry := value{Node: cmp.Or(item.Alias, item), key: "each of " + v.key, line: item.Line}
			at, err := netip.ParseAddrPort(usertext.Fold(entry.Value))
			if err != nil || at.Port() == 0 || at.Addr().IsUnspecified() {
				return entry.mustBe(`an IP address and a port, such as "203.0.113.7:4100" or "[2001:db8::7]:4100"`)
			}
			*into = append(*into, at.String())
		}
		return nil
	}
}

func origins(into *[]string) setting {
	return func(v value) error {
		if !v.isEmpty() && v.Kind != yaml.SequenceNode {
			return v.mustBe(`a list, such as ["https://node.example.com"]`)
		}
		for _, item := range v.Content {
			entry := value{Node: cmp.Or(item.Alias, item), key: "each of " + v.key, line: item.Line}
			if entry.Kind != yaml.ScalarNode || entry.isEmpty() {
				return entry.mustBe(`an HTTPS address, such as "https://node.example.com"`)
			}
			origin, err := door.ParseOrigin(entry.Value)
			if err != nil {
				return fmt.Errorf("line %d: in %s, %w", entry.line, v.key, err)
			}
			if !slices.Contains(*into, origin) {
				*into = append(*into, origin)
			}
		}
		return nil
	}
}

// unread keeps a section for its owner, and checks only that it is one.
func unread(into *value) setting {
	return func(v value) error {
		*into = v
		return v.each(func(string, value) error { return nil })
	}
}
