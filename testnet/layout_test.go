package testnet_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dshnode/testnet/must"
)

func under(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// mayImport is the architecture: whether the product code in file may import a package.
func mayImport(file, imported string) bool {
	from := path.Dir(file)
	to, ours := strings.CutPrefix(imported, "dshnode/")
	leaves := []string{"node/usertext", "node/api", "node/naming", "node/peercall", "node/store", "node/work", "node/approval", "node/files", "node/folder", "node/git"}
	switch {
	case under(imported, "github.com/libp2p", "github.com/multiformats", "github.com/quic-go"):
		return under(from, "weave")
	case under(imported, "github.com/dgraph-io"):
		return under(from, "node/store")
	case under(imported, "testing"):
		return from != "testnet" && (under(from, "testnet") || strings.HasSuffix(from, "test"))
	case !ours:
		return true
	case to == "node/store/badgerfiles":
		return from == "node/store"
	case from == "node/store/badgerfiles":
		return to == "node/api" || to == "node/usertext"
	case slices.Contains(leaves, from): // each may use those before it
		return slices.Contains(leaves[:slices.Index(leaves, from)], to)
	case from == "node/client": // so that using the client links no node
		return to == "node/api" || to == "node/usertext"
	case slices.Contains(leaves, to), under(from, "testnet"):
		return true
	case under(from, "cmd"):
		return under(to, "cmd", "node", "engine", "bridge/dsh", "weave/guest") || to == "testnet" && strings.HasPrefix(path.Base(file), "demo")
	case from == "node/terminal": // it runs in the programs' processes, and not in the node's
		return to == "node/client"
	case under(from, "node"): // engines are handed to it, so it knows only their interface and their tools
		return under(to, "node", "room", "bridge", "weave", "engine/proc", "engine/statefile", "engine/usermcp") || to == "engine"
	case from == "bridge/bridgetest":
		return under(to, "bridge") || to == "engine" || to == "testnet/must"
	case from == "bridge/attached", from == "bridge/managed": // the two kinds of session know nothing of each other
		return under(to, "bridge") && !slices.Contains([]string{"bridge", "bridge/attached", "bridge/managed"}, to) || to == "engine"
	case under(from, "bridge"):
		return under(to, "bridge") || to == "engine"
	}
	top, _, _ := strings.Cut(from, "/")
	return under(to, top)
}

func TestImportsGoOneWay(t *testing.T) {
	root, seen := os.DirFS(".."), map[string]bool{}
	must.OK(t, fs.WalkDir(root, ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && slices.Contains([]string{".git", "testdata", "node_modules"}, d.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, file)
		must.OK(t, err)
		parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
		must.OK(t, err)
		for _, spec := range parsed.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); !mayImport(file, imported) {
				t.Errorf("%s may not import %s", file, imported)
			}
		}
		top, _, _ := strings.Cut(file, "/")
		seen[top] = true
		return nil
	}))
	for _, top := range []string{"bridge", "cmd", "engine", "node", "room", "testnet", "weave"} {
		if !seen[top] {
			t.Errorf("found no code in %s", top)
		}
		delete(seen, top)
	}
	if len(seen) > 0 {
		t.Errorf("code outside the layout: %v", seen)
	}
}

func TestTheImportRulesRefuse(t *testing.T) {
	for file, imports := range map[string][]string{
		"room/x.go":          {"dshnode/bridge", "dshnode/weave", "dshnode/node", "dshnode/engine", "github.com/dgraph-io/badger/v4"},
		"bridge/x.go":        {"dshnode/room", "dshnode/weave", "dshnode/node/client"},
		"weave/x.go":         {"dshnode/room", "dshnode/bridge"},
		"engine/exec/x.go":   {"dshnode/bridge"},
		"node/api/x.go":      {"dshnode/node/store", "dshnode/engine"},
		"node/client/x.go":   {"dshnode/node", "dshnode/node/store"},
		"node/x.go":          {"dshnode/engine/exec", "dshnode/testnet", "github.com/libp2p/go-libp2p"},
		"cmd/dshnode/run.go": {"dshnode/room", "dshnode/testnet"},
		"testnet/x.go":       {"testing", "testing/synctest"},
	} {
		for _, imported := range imports {
			if mayImport(file, imported) {
				t.Errorf("%s would be allowed to import %s", file, imported)
			}
		}
	}
}
