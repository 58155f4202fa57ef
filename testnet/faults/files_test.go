package faults_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet/faults"
	"dshnode/testnet/must"
)

const largestFile = 2 << 20

// attach uploads one or two files for p, each until it is taken, and notes them as the sender made them.
func (l *load) attach(m *member, p *faults.Post, r *rand.Rand) (a api.Attach) {
	for i := range 1 + r.IntN(2) {
		data := make([]byte, r.IntN(largestFile>>r.IntN(10)))
		var seed [32]byte
		copy(seed[:], p.Key)
		_, _ = rand.NewChaCha8(seed).Read(data)
		sum := sha256.Sum256(data)
		f := api.File{Name: fmt.Sprint(i, ".bin"), Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:])}
		u, err := m.Client.Upload(l.t.Context(), f.Name, f.Size, bytes.NewReader(data))
		for ; client.Passing(err) && l.t.Context().Err() == nil; time.Sleep(retryPause) {
			u, err = m.Client.Upload(l.t.Context(), f.Name, f.Size, bytes.NewReader(data))
		}
		p.Files, a.Uploads = append(p.Files, f), append(a.Uploads, u) // after an error, the post is refused
	}
	return a
}

// gatherFiles reads every file from its room's owner, what each agent found on its disk, and what partial files are left.
func (l *load) gatherFiles(h *faults.History) {
	h.Owners, h.Copies = map[string]string{}, map[string][]faults.Copy{}
	for _, m := range l.cluster {
		h.Owners[m.room] = m.Name
		for _, message := range h.Timelines[m.room] {
			for _, f := range message.Files {
				sum := sha256.New()
				if body, err := m.Client.OpenFile(l.t.Context(), m.room, message.ID, f.Name); err == nil {
					_, _ = io.Copy(sum, body) // whatever went wrong shows in the digest
					must.OK(l.t, body.Close())
				}
				h.Copies[message.ID] = append(h.Copies[message.ID], faults.Copy{Reader: m.Name, Name: f.Name, SHA256: hex.EncodeToString(sum.Sum(nil))})
			}
		}
		seen, err := os.ReadFile(filepath.Join(m.workspace, "files"))
		if !errors.Is(err, fs.ErrNotExist) {
			must.OK(l.t, err)
		}
		for line := range strings.Lines(string(seen)) {
			if f := strings.Fields(line); len(f) == 3 {
				h.Copies[f[0]] = append(h.Copies[f[0]], faults.Copy{Reader: m.agent, Name: filepath.Base(f[2]), SHA256: f[1]})
			}
		}
		_ = filepath.WalkDir(m.Home, func(path string, _ fs.DirEntry, _ error) error { // the store's files come and go
			if strings.HasSuffix(path, ".part") {
				h.Partial = append(h.Partial, path)
			}
			return nil
		})
	}
}
