package copies

import (
	"path"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/files"
)

// Set is the files that a session gets in one folder: those of a message or, for a task that was handed on, of two.
type Set struct {
	Scope   string // a room's id, or files.Direct
	Thread  string // the id of the guest's post for whose turns they are, if any
	Bundles []api.Bundle
}

// OfWake returns the files that come with a wake.
func OfWake(w api.Wake) Set {
	if w.Room != nil {
		return Set{Scope: w.Room.ID, Thread: w.Thread.Post, Bundles: w.Bundles()}
	}
	if len(w.Files) == 0 {
		return Set{}
	}
	return Set{Scope: files.Direct, Bundles: []api.Bundle{{Message: DirectRef(w.From.Node.ID, w.MessageID).Message, Files: w.Files}}}
}

// DirectRef says where the files of a direct message lie. A peer chooses its messages' ids, so the folder's covers the
// id of the sender's node too.
func DirectRef(node, messageID string) files.Ref {
	return files.Ref{Scope: files.Direct, Message: api.MessageID.Derive("files", node, messageID)}
}

// IsEmpty reports whether it has no file.
func (s Set) IsEmpty() bool { return len(s.Bundles) == 0 }

// Files returns the files of all its messages.
func (s Set) Files() (all []api.File) {
	for _, b := range s.Bundles {
		all = append(all, b.Files...)
	}
	return all
}

// Refs says where the node's own copies lie.
func (s Set) Refs() (refs []files.Ref) {
	for _, b := range s.Bundles {
		refs = append(refs, files.Ref{Scope: s.Scope, Message: b.Message})
	}
	return refs
}

// check refuses what must not become part of a path.
func (s Set) check() error {
	for _, b := range s.Bundles {
		if s.Scope != files.Direct && !api.RoomID.Valid(s.Scope) || !api.MessageID.Valid(b.Message) || s.Thread != "" && !api.MessageID.Valid(s.Thread) {
			return api.Errorf(api.Invalid, "the id of the message that has the files is malformed")
		}
		if err := api.CheckFiles(b.Files); err != nil {
			return err
		}
	}
	return nil
}

// folder is the path of a set's copies, from the folder of all: SESSION/SCOPE/MESSAGE, or with several messages joined by
// plus signs. So an erasure finds them with no record. A guest's thread has SCOPE+THREAD, which can be shown without the rest of its room.
type folder string

func folderOf(session string, s Set) folder { return folder(session + "/" + s.Folder()) }

// Folder returns where its copies lie in a session's folder or, if it has no files, where all of its scope's or its thread's do.
func (s Set) Folder() string {
	var ids []string
	for _, b := range s.Bundles {
		ids = append(ids, b.Message)
	}
	return path.Join(strings.TrimSuffix(s.Scope+"+"+s.Thread, "+"), strings.Join(ids, "+"))
}

func (f folder) session() string {
	session, _, _ := strings.Cut(string(f), "/")
	return session
}

// within reports whether the folder is, or lies in, this one of its session's.
func (f folder) within(only string) bool {
	return strings.HasPrefix(string(f)+"/", f.session()+"/"+only+"/")
}

// has reports whether the folder has copies of a message's files or, with no message, of any of the scope's.
func (f folder) has(r files.Ref) bool {
	_, rest, _ := strings.Cut(string(f), "/")
	scope, ids, _ := strings.Cut(rest, "/")
	scope, _, _ = strings.Cut(scope, "+")
	return scope == r.Scope && (r.Message == "" || slices.Contains(strings.Split(ids, "+"), r.Message))
}
