package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"dshnode/node/api"
	"dshnode/node/config"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/weave"
)

const (
	othersPerms = 0o077
	fixDisk     = "free some space on that disk; writes resume by themselves"
)

// nearest returns dir or, if it is yet to be made, the folder in which that would begin.
func nearest(dir string) string {
	for {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}

func checkHome(h *home.Home) api.Check {
	const fixElsewhere = "name another folder with --home, or run as the user who owns this one"
	c, dir := api.Check{Name: "home"}, nearest(h.Dir)
	info, err := os.Stat(dir)
	if err == nil && dir == h.Dir {
		err = home.CheckFolder(dir, info)
	}
	if err != nil {
		return c.Fail(fmt.Sprintf("%s can't be the node's home: %v", h.Dir, err), fixElsewhere)
	}
	switch err := unix.Access(dir, unix.W_OK|unix.X_OK); {
	case err != nil:
		return c.Fail(fmt.Sprintf("%s can't be written: %v", dir, err), "make it writable, or name another folder with --home")
	case dir != h.Dir:
		return c.Pass("%s will be made by the first start", h.Dir)
	case info.Mode()&othersPerms != 0:
		return c.Fail(fmt.Sprintf("%s is open to other users (mode %04o)", dir, info.Mode().Perm()), "run `chmod 700` on it")
	}
	return c.Pass("%s is private and writable", dir)
}

func checkKey(h *home.Home) api.Check {
	c, path := api.Check{Name: "key"}, h.File(home.KeyFile)
	text, err := os.ReadFile(path)
	if _, noStore := os.Stat(h.File(home.StoreDir)); err != nil && noStore != nil {
		return c.Pass("there is none yet")
	}
	if err != nil {
		return c.Fail(err.Error(), "put it back from a backup, readable by this user; without it, use a new home and pair again")
	}
	if weave.CheckKey(text) != nil {
		return c.Fail(path+" is damaged", "put it back from a backup, or use a new home and pair again")
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&othersPerms != 0 {
		return c.Fail(fmt.Sprintf("%s is open to other users (mode %04o)", path, info.Mode().Perm()), "run `chmod 600` on it")
	}
	return c.Pass("%s is private and well formed", home.KeyFile)
}

// checkConfig reads the settings as a start does. It also returns them, and the engines that they give.
func checkConfig(h *home.Home, setup config.Engines) (api.Check, config.Config, []api.Engine) {
	const fix = "correct the file, or move it away to get the defaults; until then the node can't start"
	c := api.Check{Name: "config"}
	cfg, err := config.Load(h.File(home.ConfigFile))
	if err != nil {
		return c.Fail(err.Error(), fix), cfg, nil
	}
	off := cfg
	off.SwitchEnabled = false // a switch that is on installs presets
	engines, err := off.Switch(h, setup)
	if err != nil {
		return c.Fail(err.Error(), fix), cfg, nil
	}
	if _, err := os.Stat(h.File(home.ConfigFile)); err != nil {
		return c.Pass("there is no %s, so the defaults apply", home.ConfigFile), cfg, engines.Engines()
	}
	return c.Pass("%s is valid", home.ConfigFile), cfg, engines.Engines()
}

func checkDisk(h *home.Home) api.Check {
	free, err := store.Free(nearest(h.File(home.StoreDir)))
	if err != nil {
		return api.Check{Name: "disk"}.Fail(err.Error(), "mend the home first")
	}
	return judgeSpace(free)
}

func judgeSpace(free uint64) api.Check {
	c, found := api.Check{Name: "disk"}, fmt.Sprintf("%d MiB are free", free>>20)
	switch {
	case free < store.MinFree:
		return c.Fail(fmt.Sprintf("%s, and the node writes nothing below %d MiB", found, store.MinFree>>20), fixDisk)
	case free < 4*store.MinFree:
		return c.Warn(fmt.Sprintf("%s, and the node will stop writing below %d MiB", found, store.MinFree>>20), "free some space on that disk")
	}
	return c.Pass("%s", found)
}

// checkFiles says how much messages' files take. Only a repair reads them.
func checkFiles(h *home.Home) api.Check {
	c := api.Check{Name: "files"}
	var count, size int64
	err := filepath.WalkDir(h.File(home.FilesDir)+"/", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				count, size = count+1, size+info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // there are none, or one has just been deleted
			return nil
		}
		return err
	})
	if err != nil {
		return c.Fail(err.Error(), "make sure that this user can read and write "+h.File(home.FilesDir))
	}
	return c.Pass("messages' files take %s; there are %d", humanize.IBytes(uint64(size)), count)
}
