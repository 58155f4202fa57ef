// Package backup puts a node's state back: from a backup, after its home was copied, or from a damaged store.
// Whichever it is, the next start begins a new epoch, so that nothing runs twice.
//
// A backup file is a line that names the format, and then a gzip stream of records, which are a manifest, the
// store's rows, messages' files, the home's other files and an end mark. Both directions take bounded memory, and Read
// returns nil only for a file that is whole and whose paths all lie under the entries that a backup keeps.
package backup

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/home"
)

// Format is the format of the backups that this program writes. 1 is the same, without messages' files.
const Format = 2

const (
	magic = "dshnode backup "

	keyFile = home.KeyFile
	// maxField is above the store's limits on a key and on a value.
	maxField  = 1 << 20
	chunkSize = 256 << 10
)

// A record is one of these bytes, and then a name and data, each after its length.
const (
	kindManifest = 'm'
	kindRow      = 'r'
	kindFile     = 'f'
	kindProgram  = 'x' // a file that may be run
	kindChunk    = 'c' // more of the last file
	kindEnd      = 'e'
)

// Manifest says whose backup a file is, and how that node last started.
type Manifest struct {
	Node        api.NodeRef `json:"node"`
	CreatedAt   time.Time   `json:"createdAt"`
	StoreFormat int         `json:"storeFormat"`
	Listen      string      `json:"listen"`
	Port        string      `json:"port"`
	HTTP        string      `json:"http"`
}

// Entries lists the files and folders of a home that a backup keeps, beside the store.
func Entries() []string { return append(wholeEntries(), home.FilesDir) }

// wholeEntries are those of which it keeps everything.
func wholeEntries() []string { return []string{keyFile, home.ConfigFile, home.PresetDir, "sessions"} }

func kept(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return slices.Contains(Entries(), top) && fs.ValidPath(strings.ToValidUTF8(path, "?")) && !strings.Contains(path, "\x00")
}
