package attach

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"dshnode/node/api"
	"dshnode/node/changes"
	"dshnode/node/folder"
)

// makePatch returns a workspace's changes as a file that is open and already deleted.
func (r *Reader) makePatch(ctx context.Context, from Source) (_ *folder.File, summary changes.Summary, _ error) {
	if !filepath.IsAbs(from.Workspace) {
		return nil, summary, api.Errorf(api.Invalid, "this session has no workspace, so it has no changes to send")
	}
	if err := os.MkdirAll(r.cfg.Scratch, 0o700); err != nil {
		return nil, summary, err
	}
	file, err := os.CreateTemp(r.cfg.Scratch, "patch-")
	if err != nil {
		return nil, summary, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	defer file.Close()
	out := bufio.NewWriterSize(&bounded{to: file, reader: r}, 1<<20)
	summary, err = changes.Write(ctx, out, changes.Options{
		Dir: from.Workspace, Within: from.Workspace, Began: from.Began, Home: r.cfg.Home, Env: r.cfg.Env,
		Scratch: r.cfg.Scratch, MaxSize: r.cfg.Files.Limits().FileSize, Fits: r.cfg.Files.Fits,
	})
	if err != nil {
		return nil, summary, err
	}
	if err := cmp.Or(out.Flush(), file.Close()); err != nil {
		return nil, summary, err
	}
	scratch, err := folder.Open(r.cfg.Scratch, "")
	if err != nil {
		return nil, summary, err
	}
	defer scratch.Close()
	patch, err := scratch.File(filepath.Base(file.Name()))
	return patch, summary, err
}

// bounded stops a patch at the limit for a file, or before it fills the disk.
type bounded struct {
	to     io.Writer
	reader *Reader
	size   int64
}

func (b *bounded) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	soFar := []api.File{{Name: changes.Name, Size: b.size}}
	if err := cmp.Or(b.reader.cfg.Files.Limits().Check(soFar), b.reader.cfg.Files.Fits(int64(len(p)))); err != nil {
		return 0, err
	}
	return b.to.Write(p)
}
