package attach

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
)

// maxList leaves room for the longest text in an approval that a peer will still show.
const maxList = 200 << 10

// List says, for a person who is to allow it, where each file is from and how large it is, and the same of each file in the
// patch. Every path is quoted, so none can pass for another line. It fails rather than leave one out.
func (a Attached) List() (string, error) {
	var list strings.Builder
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	fmt.Fprintf(&list, "Files (%d), as they were when it asked:\n", len(a.Uploads))
	for i, u := range a.Uploads {
		if i < len(a.origins) {
			fmt.Fprintf(&list, "  %q (%s), as %q\n", a.origins[i], size(u.Size), u.Name)
			continue
		}
		fmt.Fprintf(&list, "  %q (%s), with its changes to these files (%d):\n", u.Name, size(u.Size), len(a.patch.Paths))
		for _, p := range a.patch.Paths {
			how := ""
			if p.Deleted {
				how = ", deleted; the patch shows what it held"
			}
			fmt.Fprintf(&list, "    %q (%s)%s\n", p.Path, size(p.Size), how)
		}
	}
	if list.Len() > maxList {
		return "", api.Errorf(api.Limit, "this needs the approval of the node's person, and has too many paths to show them all; "+
			"have git ignore what is generated, or ask them to send it")
	}
	return list.String(), nil
}
