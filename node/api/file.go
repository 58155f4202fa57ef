package api

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dshnode/node/usertext"
)

// No setting can raise these limits on files.
const (
	MaxFiles    = 200 // in a message
	MaxFileName = 255 // bytes
)

// File is a file of a message. Its name is only a name, and never a path.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`   // in bytes
	SHA256 string `json:"sha256"` // in lower-case hex
}

// LocalFile is a session's own copy of a message's file.
type LocalFile struct {
	File
	Path string `json:"path"` // on the session's node; it ends in another name if a program would act on the sender's
}

// DirectRoom stands in the place of a room, to name a direct message or one of its files.
const DirectRoom = "direct"

// Upload is a file that this node has taken, and that a message has yet to claim.
type Upload struct {
	File
	ID string `json:"upload"`
}

// Uploads names uploads that no message will claim.
type Uploads struct {
	Uploads []Upload `json:"uploads"`
}

// UploadPlan lists the files that are about to be uploaded for one message.
type UploadPlan struct {
	Files []PlannedFile `json:"files"`
}

// PlannedFile is a file that has yet to be read.
type PlannedFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"` // in bytes, or 0 if that is unknown
}

// Attach says which files go with a message. A person uploads them first. An agent names them, and the node reads them.
type Attach struct {
	Uploads []Upload `json:"uploads,omitempty"`
	Paths   []string `json:"paths,omitempty"`  // in the agent's workspace, or of files that it was sent
	Changes bool     `json:"changes,omitzero"` // the changes in its workspace, as changes.patch
}

// Files returns what the uploads are to a message.
func (a Attach) Files() (files []File) {
	for _, u := range a.Uploads {
		files = append(files, u.File)
	}
	return files
}

// Bundle is the files of one message.
type Bundle struct {
	Message string `json:"message"`
	Files   []File `json:"files"`
}

// FileProgress is how far a message's files have come on their way between two nodes.
type FileProgress struct {
	Done  int64 `json:"done"` // in bytes
	Total int64 `json:"total"`
}

// TotalSize adds up the sizes of files.
func TotalSize(files []File) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

// JoinWarnings makes one of the warnings about a message's files. Any of them may be empty.
func JoinWarnings(warnings ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(warnings), func(w string) bool { return w == "" }), "; ")
}

// CheckFileName refuses a name that could be a path, or could not be shown as it is.
func CheckFileName(name string) error {
	switch {
	case len(name) > MaxFileName:
		return Errorf(Limit, "a file's name is longer than the limit of %d bytes; rename it", MaxFileName)
	case name == "" || name == "." || name == ".." || !utf8.ValidString(name) || strings.ContainsAny(name, `/\`) ||
		strings.ContainsFunc(name, unicode.IsControl):
		return Errorf(Invalid, "%q can't be a file's name; use one without slashes and control characters", name)
	}
	return nil
}

// CheckFiles refuses a list that is malformed, or in which two names would be one on some disk.
func CheckFiles(files []File) error {
	const digits, largest = 64, 1 << 50
	if len(files) > MaxFiles {
		return Errorf(Limit, "a message can never have more than %d files; send an archive", MaxFiles)
	}
	seen := map[string]bool{}
	for _, f := range files {
		switch err := CheckFileName(f.Name); {
		case err != nil:
			return err
		case f.Size < 0 || f.Size > largest || len(f.SHA256) != digits || strings.Trim(f.SHA256, "0123456789abcdef") != "":
			return Errorf(Invalid, "the size or the digest of the file %q is malformed", f.Name)
		case seen[usertext.Fold(f.Name)]:
			return Errorf(Invalid, "two files have the name %q; rename one", f.Name)
		}
		seen[usertext.Fold(f.Name)] = true
	}
	return nil
}
