// Package doctor tries all that a node depends on, and says what to do about whatever fails. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"dshnode/bridge"
	"dshnode/bridge/managed"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/config"
	"dshnode/node/health"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/weave"
)

const fixRepair = "stop the node and run `dshnode repair`, or restore a backup"

// Doctor examines a running node.
type Doctor struct {
	Home    *home.Home
	Store   *store.Store
	Weave   *weave.Weave
	Bridge  *bridge.Bridge
	Engines *engine.Switch
	Health  health.Conditions
	Page    string // where the page listens, unless it is off
	// The node started with these, and the file is compared with them.
	Config config.Config
	Setup  config.Engines
}

// Examine runs every check. Those that wait for something run at once.
func (d Doctor) Examine(ctx context.Context) ([]api.Check, error) {
	users, err := store.Read(d.Store, func(tx *store.Tx) (map[string][]api.Session, error) { return managed.EnginesInUse(tx), nil })
	storeCheck := d.checkStore(err)
	checks := slices.Concat(
		[]api.Check{checkHome(d.Home), checkKey(d.Home), d.checkConfig(), checkDisk(d.Home), storeCheck, checkFiles(d.Home)},
		atOnce(slices.Concat(d.listenerChecks(ctx), d.peerChecks(ctx), d.userServerChecks(ctx), d.engineChecks(ctx, users))),
		d.sessionChecks(ctx, users),
		d.dshChecks(),
		d.Health.Checks(),
	)
	if runtime.GOOS == "darwin" {
		for i, c := range checks {
			checks[i] = onMacOS(c)
		}
	}
	return checks, ctx.Err() // what was cut short has not failed
}

// atOnce runs checks side by side, and keeps their order.
func atOnce(tries []func() api.Check) []api.Check {
	checks := make([]api.Check, len(tries))
	var all sync.WaitGroup
	for i, try := range tries {
		all.Go(func() { checks[i] = try() })
	}
	all.Wait()
	return checks
}

func (d Doctor) checkStore(unreadable error) api.Check {
	c, began := api.Check{Name: "store"}, time.Now()
	switch err := errors.Join(unreadable, d.Store.Probe()); {
	case api.CodeOf(err) == api.DiskFull:
		return c.Fail("it refuses writes, because the disk is nearly full", fixDisk)
	case api.CodeOf(err) == api.Corrupt:
		return c.Fail(err.Error(), fixRepair)
	case err != nil:
		return c.Fail(err.Error(), "run `dshnode doctor` again in a moment; if it lasts, "+health.FixRestart)
	}
	return c.Pass("wrote, synced and read a row in %s", briefly(time.Since(began)))
}

func (d Doctor) checkConfig() api.Check {
	c, cfg, _ := checkConfig(d.Home, d.Setup)
	if c.State == api.CheckOK && !reflect.DeepEqual(cfg, d.Config) {
		return c.Warn("it has changed since the node started", health.FixRestart)
	}
	return c
}

func briefly(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
