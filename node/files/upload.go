package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	// uploadDir has the files that no message has claimed. Each one's time of change is when it expires.
	uploadDir = "uploads"
	uploadTTL = 6 * time.Hour

	bufferSize = 256 << 10
)

// uploadPath covers the digest, so that an upload can't be passed off as other bytes.
func (s *Store) uploadPath(u api.Upload) (string, error) {
	if !api.UploadID.Valid(u.ID) {
		return "", api.Errorf(api.Invalid, "the file %q has no upload's id; upload it first", u.Name)
	}
	return filepath.Join(s.cfg.Dir, uploadDir, u.ID+"-"+u.SHA256), api.CheckFiles([]api.File{u.File})
}

// Upload copies a file, for a message to claim within a few hours. size is what r will give, or negative if that is unknown.
func (s *Store) Upload(name string, size int64, r io.Reader) (api.Upload, error) {
	return s.upload(api.Upload{File: api.File{Name: name, Size: size}, ID: api.UploadID.New()}, r, true)
}

// upload fills in the size and the digest of u. ahead says to set aside, first, all the space that it could need.
func (s *Store) upload(u api.Upload, r io.Reader, ahead bool) (_ api.Upload, err error) {
	name, size := u.Name, u.Size
	if err := cmp.Or(api.CheckFileName(name), s.cfg.Limits.Check([]api.File{u.File})); err != nil {
		return u, err
	}
	most := size
	if size < 0 {
		most = s.cfg.Limits.FileSize
	}
	var aside int64
	if ahead {
		aside = most
	}
	space, err := s.Reserve(aside)
	if err != nil {
		return u, err
	}
	defer space.Release()
	s.setFresh(u.ID, true)
	defer func() {
		if err != nil {
			s.setFresh(u.ID, false)
		}
	}()
	part := filepath.Join(s.cfg.Dir, uploadDir, u.ID+partSuffix)
	if err := os.MkdirAll(filepath.Dir(part), 0o700); err != nil {
		return u, diskError(err)
	}
	f, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return u, diskError(err)
	}
	defer func() { _ = os.Remove(part) }()
	sum := sha256.New()
	u.Size, err = io.CopyBuffer(io.MultiWriter(f, sum, space), io.LimitReader(r, most+1), make([]byte, bufferSize))
	if err = cmp.Or(err, f.Close(), s.cfg.Limits.Check([]api.File{u.File})); err != nil {
		return u, diskError(err)
	}
	if size >= 0 && u.Size != size {
		return u, api.Errorf(api.Invalid, "%q changed while it was read, so nothing was sent; send it again when it is at rest", name)
	}
	u.SHA256 = hex.EncodeToString(sum.Sum(nil))
	path, _ := s.uploadPath(u)
	until := time.Now().Add(uploadTTL)
	return u, cmp.Or(os.Chtimes(part, until, until), os.Rename(part, path))
}

// Prolong syncs uploads, and keeps them until a later time.
func (s *Store) Prolong(uploads []api.Upload, until time.Time) error {
	for _, u := range uploads {
		path, err := s.uploadPath(u)
		if err != nil {
			return err
		}
		if err := cmp.Or(os.Chtimes(path, until, until), syncPath(path), syncPath(filepath.Dir(path))); err != nil {
			return err
		}
	}
	return nil
}

// Discard deletes uploads, once their message has its own copy or will never be sent. It leaves a failure to the sweep.
func (s *Store) Discard(uploads []api.Upload) {
	for _, u := range uploads {
		if path, err := s.uploadPath(u); err == nil {
			_ = os.Remove(path)
			s.setFresh(u.ID, false)
		}
	}
}

// Claim gives a message its own copy of uploads. Doing so again changes nothing, even if they have been discarded. They can be
// read at once, but are Whole only after Sync. From then on, whatever erases the message's files takes the uploads too, unless
// that is Abandon.
func (s *Store) Claim(ctx context.Context, r Ref, uploads []api.Upload) error {
	return s.claimAll(ctx, r, uploads, "")
}

// claimAll counts the files against the limit of a guest, unless that is empty.
func (s *Store) claimAll(ctx context.Context, r Ref, uploads []api.Upload, guest string) error {
	files := api.Attach{Uploads: uploads}.Files()
	if err := cmp.Or(api.CheckFiles(files), s.cfg.Limits.Check(files)); err != nil {
		return err
	}
	return s.change(ctx, r, func(context.Context, *usage) error {
		whole, err := store.Read(s.cfg.Store, func(tx *store.Tx) (bool, error) { return s.Whole(tx, r, files), nil })
		if err == nil && !whole {
			err = s.record(r, files, guest, guest != "")
		}
		if err == nil {
			err = s.noteClaimed(r, uploads)
		}
		if err != nil || whole {
			return err
		}
		for _, u := range uploads {
			if err := s.claim(r, u); err != nil {
				return diskError(err)
			}
		}
		return nil
	})
}

// noteClaimed adds uploads to a message's record, and drops from it those that are gone. The caller is the folder's writer.
func (s *Store) noteClaimed(r Ref, uploads []api.Upload) error {
	before, err := s.claimed(r)
	if err != nil {
		return err
	}
	before = slices.DeleteFunc(before, func(u api.Upload) bool { return slices.Contains(uploads, u) || !s.hasUpload(u) })
	return s.cfg.Store.Update(func(tx *store.Tx) error {
		if b, ok := store.Get[bundle](tx, bundles+r.key()); ok {
			b.Claimed = slices.Concat(before, uploads)
			tx.Put(bundles+r.key(), b)
		}
		return nil
	})
}

func (s *Store) claimed(r Ref) ([]api.Upload, error) {
	return store.Read(s.cfg.Store, func(tx *store.Tx) ([]api.Upload, error) {
		b, _ := store.Get[bundle](tx, bundles+r.key())
		return b.Claimed, nil
	})
}

func (s *Store) hasUpload(u api.Upload) bool {
	path, err := s.uploadPath(u)
	if err != nil {
		return false
	}
	_, err = os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// discardClaimed deletes what is left of the uploads that a message has claimed. It must come before the record goes, since
// nothing else ties them to the message.
func (s *Store) discardClaimed(r Ref) error {
	claimed, err := s.claimed(r)
	if err != nil || len(claimed) == 0 {
		return err
	}
	if s.Discard(claimed); slices.ContainsFunc(claimed, s.hasUpload) {
		return errors.New("an upload of an erased message can't be deleted")
	}
	if err := syncPath(filepath.Join(s.cfg.Dir, uploadDir)); !errors.Is(err, fs.ErrNotExist) { // a restore brings no uploads
		return err
	}
	return nil
}

func (s *Store) claim(r Ref, u api.Upload) error {
	path, err := s.uploadPath(u)
	if err != nil {
		return err
	}
	switch intact, err := s.intact(path, u); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !intact:
		return errUploadGone(u)
	}
	if err := os.Remove(s.Path(r, u.File)); err != nil && !errors.Is(err, fs.ErrNotExist) { // it may never have been synced
		return err
	}
	return os.Link(path, s.Path(r, u.File))
}

func errUploadGone(u api.Upload) error {
	return api.Errorf(api.NotFound, "the upload of %q has expired or been used; attach the file again", u.Name)
}

// intact reports whether the file at path is the upload.
func (s *Store) intact(path string, u api.Upload) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	if s.isFresh(u.ID) {
		info, err := f.Stat()
		return err == nil && info.Size() == u.Size, err
	}
	sum := sha256.New()
	size, err := io.Copy(sum, f)
	return size == u.Size && hex.EncodeToString(sum.Sum(nil)) == u.SHA256, err
}

func (s *Store) isFresh(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fresh[id]
}

func (s *Store) setFresh(id string, fresh bool) {
	if !fresh {
		s.ledger.release(id)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.fresh, id); fresh {
		s.fresh[id] = true
	}
}

// Sync makes the files that a message has claimed Whole.
func (s *Store) Sync(ctx context.Context, r Ref, files []api.File) error {
	return s.change(ctx, r, func(context.Context, *usage) error {
		for _, f := range files {
			if err := syncPath(s.Path(r, f)); err != nil {
				return diskError(err)
			}
		}
		return s.settle(r, files)
	})
}
