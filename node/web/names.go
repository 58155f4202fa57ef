package web

import (
	"path/filepath"
	"slices"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// withID tells a thing from its namesakes by the end of its id, since node ids all begin alike.
func withID(name, id string) string { return name + " …" + id[max(0, len(id)-6):] }

// tellPeersApart renames, for this view, each peer that has the name of another or of this node.
func (f *frame) tellPeersApart() {
	bearers := map[string]int{usertext.Fold(f.Self.Name): 1}
	for _, p := range f.Peers {
		bearers[usertext.Fold(p.Name)]++
	}
	for i, p := range f.Peers {
		if bearers[usertext.Fold(p.Name)] > 1 {
			f.Peers[i].Name = withID(p.Name, p.ID)
		}
	}
	for i, r := range f.Rooms {
		f.Rooms[i].Owner = f.named(r.Owner)
	}
}

// named gives a node the name that it has in the list of peers, if it has had to be told apart there.
func (f *frame) named(node api.NodeRef) api.NodeRef {
	if name := f.Peer(node.ID).Name; name == withID(node.Name, node.ID) {
		node.Name = name
	}
	return node
}

// tellSessionsApart renames the sessions that have both their title and their workspace in common.
func tellSessionsApart(sessions []api.Session) {
	look := func(s api.Session) [2]string { return [2]string{usertext.Fold(s.Title), s.Workspace} }
	bearers := map[[2]string]int{}
	for _, s := range sessions {
		bearers[look(s)]++
	}
	for i, s := range sessions {
		if bearers[look(s)] > 1 {
			sessions[i].Title = withID(s.Title, s.ID)
		}
	}
}

// tellLinesApart is tellSessionsApart for the sessions of several nodes.
func tellLinesApart(lines []api.LiveSession) {
	look := func(s api.LiveSession) [3]string { return [3]string{s.NodeID, usertext.Fold(s.Title), s.Workspace} }
	bearers := map[[3]string]int{}
	for _, s := range lines {
		bearers[look(s)]++
	}
	for i, s := range lines {
		if bearers[look(s)] > 1 {
			lines[i].Title = withID(s.Title, s.ID)
		}
	}
}

func workspacesOf(sessions []api.Session) (paths []string) {
	for _, s := range sessions {
		paths = append(paths, s.Workspace)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// innermostFirst turns a path round, since a narrow list cuts off the end of a line, where paths differ.
func innermostFirst(path string) string {
	if dir, name := filepath.Split(path); dir != "" && name != "" {
		return name + " ‹ " + innermostFirst(filepath.Clean(dir))
	}
	return path
}
