package node

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/testnet/must"
)

func TestTheProtocolsPageHasEveryMethodAndNoOther(t *testing.T) {
	page, methods := string(must.Get(os.ReadFile("../docs/protocol.md"))(t)), start(t, "alder").weave.Methods()
	for _, method := range methods {
		if !strings.Contains(page, "`"+method+"`") {
			t.Errorf("docs/protocol.md lacks %s", method)
		}
	}
	others := []string{"node.key"} // names of that form which are no methods
	for _, named := range regexp.MustCompile("`([a-z]+\\.[a-zA-Z]+)`").FindAllStringSubmatch(page, -1) {
		if !slices.Contains(methods, named[1]) && !slices.Contains(others, named[1]) {
			t.Errorf("docs/protocol.md has %s, which no node answers", named[1])
		}
	}
}
