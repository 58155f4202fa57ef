package web

import (
	"net/url"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
	"dshnode/node/usertext"
	"dshnode/node/web/preview"
)

const (
	maxPreviews = 8 // of one message, that show unasked
	// Unasked, a link fetches only a file of up to smallFile bytes whose name promises a preview, or any of up to tinyFile.
	smallFile = 2 << 20
	tinyFile  = 64 << 10
)

// attachment is a file as a view lists it. A view reads no file: the browser asks for the previews that come into sight.
type attachment struct {
	api.File
	Query    string // names it to the routes that serve it; empty if none can
	Preview  bool   // its bytes are looked at unasked
	Promises string // "image" or "patch". A name only has a place kept, and the bytes decide what goes there.
}

func promised(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg", ".gif", ".webp":
		return "image"
	case ".patch", ".diff":
		return "patch"
	}
	return ""
}

// Download returns the address of its bytes.
func (a attachment) Download() string { return "file?" + a.Query }

// PreviewAt returns the address of its preview.
func (a attachment) PreviewAt() string { return "preview?" + a.Query }

// named lists files that the page can't open.
func named(files []api.File) []attachment {
	list := make([]attachment, len(files))
	for i, file := range files {
		list[i].File = file
	}
	return list
}

// attachments lists the files of a message that stands in the room.
func (in scene) attachments(f *frame, message string, files []api.File) []attachment {
	return attachments(in.room.ID, message, files, in.room.Owner.ID == f.Self.ID)
}

// directAttachments lists the files of a direct message, which both of its nodes have.
func directAttachments(message string, files []api.File) []attachment {
	return attachments(api.DirectRoom, message, files, true)
}

func attachments(room, message string, files []api.File, here bool) []attachment {
	list, frames := named(files), 0
	for i := range list {
		a := &list[i]
		a.Query, a.Promises = url.Values{"room": {room}, "message": {message}, "name": {a.Name}}.Encode(), promised(a.Name)
		if a.Size == 0 || a.Promises == "image" && a.Size > preview.MaxImage {
			a.Promises = ""
			continue
		}
		near := here || a.Size <= tinyFile || a.Promises != "" && a.Size <= smallFile
		if a.Preview = near && frames < maxPreviews; a.Preview && a.Promises != "" {
			frames++
		}
	}
	return list
}

// fileNames returns the names of files as one inert line.
func fileNames(files []api.File) string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = usertext.Inert(file.Name)
	}
	return strings.Join(names, ", ")
}

// gist is a message's text or, if it has none, the names of its files.
func gist(text string, files []api.File) string {
	if strings.TrimSpace(text) == "" {
		return fileNames(files)
	}
	return text
}

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
