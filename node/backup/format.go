// Package backup is the format of a backup file: a line that names the format, and then a gzip
// stream of records, which are a manifest, the store's rows, the home's files and an end mark.
//
// It promises that both directions take bounded memory, and that Read returns nil only for a file
// that is whole and whose paths all lie under the entries that a backup keeps.
package backup

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
)

const (
	magic   = "dshnode backup "
	version = 1

	keyFile = "node.key"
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
func Entries() []string { return []string{keyFile, "config.yaml", "presets", "sessions"} }

func kept(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return slices.Contains(Entries(), top) && fs.ValidPath(strings.ToValidUTF8(path, "?")) && !strings.Contains(path, "\x00")
}
