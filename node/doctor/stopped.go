package doctor

import (
	"errors"
	"io/fs"
	"slices"

	"dshnode/bridge/managed"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/config"
	"dshnode/node/home"
	"dshnode/node/store"
)

// ExamineStopped is for a home whose node doesn't answer. It tries what a start would need.
// Its first check says what has become of the node.
func ExamineStopped(h *home.Home, setup config.Engines) []api.Check {
	var (
		last  home.LastStart
		users map[string][]api.Session
	)
	clean, err := store.Inspect(h.File(home.StoreDir), func(tx *store.Tx) error {
		last, _ = store.Get[home.LastStart](tx, home.LastStartKey)
		users = managed.EnginesInUse(tx)
		return nil
	})
	node := api.Check{Name: "node"}.Fail("it is not running, so peers, the relay and engines' keys were not tried",
		"mend anything else that fails here, and run `dshnode up --detach`")
	stored := api.Check{Name: "store"}
	switch code := api.CodeOf(err); {
	case errors.Is(err, fs.ErrNotExist):
		stored = stored.Pass("there is none yet")
	case code == api.Conflict:
		node = node.Fail(client.Holder(h.Dir)+" has this home open, but doesn't answer on its socket",
			"give one that is starting a moment; otherwise end that process, and run `dshnode up --detach`")
		stored = stored.Warn("it is open in that node, so it was not read", "run `dshnode doctor` again once that node has stopped")
	case code == api.Incompatible:
		stored = stored.Fail(err.Error(), "run the dshnode that last used this home, or a newer one")
	case code == api.Corrupt:
		stored = stored.Fail(err.Error(), fixRepair)
	case err != nil:
		stored = stored.Fail(err.Error(), "make sure that this user can read "+h.File(home.StoreDir)+", and write to the temporary folder")
	case !clean:
		stored = stored.Warn("its tables are sound, but the node did not stop cleanly, so its addresses and sessions were not read",
			"`dshnode up` recovers it, and loses nothing that was acknowledged; the node's log may say why it stopped")
	default:
		stored = stored.Pass("every table's checksums match")
	}
	settings, _, engines := checkConfig(h, setup)
	checks := slices.Concat([]api.Check{node, checkHome(h), checkKey(h), settings, checkDisk(h), stored, checkFiles(h)},
		freeAddressChecks(last), []api.Check{checkUDPBuffers(quicBuffer)})
	for _, e := range engines {
		checks = append(checks, checkEngine(e, users[e.ID]))
	}
	return checks
}
