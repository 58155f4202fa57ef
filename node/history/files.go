package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/room/timeline"
	"dshnode/weave"
)

// maxNamed bounds the wrong files that one error names.
const maxNamed = 20

// FilePaths returns where each of a message's files lies in the folder of an export's files.
func FilePaths(m api.Message) (paths []string, _ error) {
	if err := api.CheckFiles(m.Files); err != nil || !api.MessageID.Valid(m.ID) {
		return nil, api.Errorf(api.Corrupt, "the files of message #%d are malformed", m.Seq)
	}
	for _, name := range files.LocalNames(m.Files) {
		paths = append(paths, filepath.Join(m.ID, name))
	}
	return paths, nil
}

// Watch lets a caller see the bytes of a file go by.
type Watch func(api.File, io.Reader) io.Reader

// VerifyWithFiles is Verify, and also checks that dir has every file of the export's messages, unaltered.
func VerifyWithFiles(export io.Reader, dir string, watch Watch) (api.Verified, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return api.Verified{}, api.Errorf(api.Invalid, "there is no folder %q; name the one that `dshnode room export --files` wrote", dir)
	}
	faults := map[uint64][]string{} // they count only if the export holds, and the message isn't withdrawn later in it
	v, err := timeline.Verify(export, weave.CheckSignature, func(what api.Happening) error {
		if what.Kind == api.Erased {
			delete(faults, what.Target)
		}
		if what.Message == nil || len(what.Message.Files) == 0 {
			return nil
		}
		paths, err := FilePaths(*what.Message)
		for i, path := range paths {
			switch fault := CheckFile(filepath.Join(dir, path), what.Message.Files[i], watch); api.CodeOf(fault) {
			case "":
			case api.Corrupt, api.NotFound:
				faults[what.Seq] = append(faults[what.Seq], fault.Error())
			default:
				return fault
			}
		}
		return err
	})
	if err != nil {
		return v, err
	}
	var all []string
	for _, seq := range slices.Sorted(maps.Keys(faults)) {
		all = append(all, faults[seq]...)
	}
	if wrong := len(all); wrong > 0 {
		if wrong > maxNamed {
			all = append(all[:maxNamed], fmt.Sprintf("and %d more", wrong-maxNamed))
		}
		return api.Verified{}, api.Errorf(api.Corrupt, "the export is whole, but not its files (%d of %d are wrong): %s",
			wrong, v.Files, strings.Join(all, "; "))
	}
	v.FilesChecked = true
	return v, nil
}

// CheckFile returns api.NotFound if there is nothing at path, and api.Corrupt if that is not the file.
func CheckFile(path string, f api.File, watch Watch) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return api.Errorf(api.NotFound, "%s is missing", path)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return api.Errorf(api.Corrupt, "%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = io.Copy(io.Discard, f.Checked(watch(f, file))); api.CodeOf(err) == api.Corrupt {
		return api.Errorf(api.Corrupt, "%s differs from the file that was posted", path)
	} else if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
