package files_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// claimAndCrash is post, for a sender that never gets to discard its upload.
func (r *rig) claimAndCrash(message, data string) {
	u := []api.Upload{r.upload(data)}
	must.OK(r.t, errors.Join(r.Claim(r.t.Context(), ref(message), u), r.Sync(r.t.Context(), ref(message), api.Attach{Uploads: u}.Files())))
	r.restart()
}

func TestAnUploadThatACrashHasLeftGoesWithItsMessage(t *testing.T) {
	for name, c := range map[string]struct {
		need files.Need
		end  func(*rig, *store.Tx)
	}{
		"withdrawn":           {files.Cached, func(r *rig, tx *store.Tx) { r.Erase(tx, ref("m")) }},
		"deleted with a room": {files.Cached, func(r *rig, tx *store.Tx) { r.Erase(tx, ref("")) }},
		"purged":              {files.Pinned, func(r *rig, tx *store.Tx) { r.Purge(tx, ref("m")) }},
		"swept":               {files.Gone, (*rig).Review},
		"pushed out of cache": {files.Cached, (*rig).Review},
		"erased and refused":  {files.Cached, func(r *rig, tx *store.Tx) { r.Erase(tx, ref("m")); r.Abandon(tx, ref("m")) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, files.Limits{FileSize: 10, PerMessage: 1})
				r.claimAndCrash("m", "secret")
				r.claimAndCrash("m", "secret") // a repeat, with an upload of its own
				r.upload("a draft")
				r.needs.Store("m", c.need)
				r.update(func(tx *store.Tx) { c.end(r, tx) })
				r.wantOnDisk("a draft")
			})
		})
	}
}

func TestAMessageThatNeverStoodLeavesItsUploads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		u := []api.Upload{r.upload("draft")}
		r.needs.Store("refused", files.Unclaimed)
		must.OK(t, r.Claim(t.Context(), ref("refused"), u))
		r.update(func(tx *store.Tx) { r.Abandon(tx, ref("refused")) })
		r.wantOnDisk("draft")
		must.OK(t, r.Claim(t.Context(), ref("again"), u))
	})
}
