package files_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAGuestsFilesAreItsOwnAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.Limits{FileSize: 100, PerMessage: 5, PerPeer: 10, Cache: 100})
		try := func(guest, data string) error {
			u, err := r.UploadFor(guest, "a.txt", -1, strings.NewReader(data))
			r.DiscardFor(guest, []api.Upload{u})
			return err
		}
		ours := []api.Upload{must.Get(r.UploadFor("ci", "a.txt", 6, strings.NewReader("123456")))(t)}
		wantCode(t, try("ci", "12345"), api.Limit)
		wantCode(t, r.PlanFor("ci", 5), api.Limit)
		must.OK(t, errors.Join(try("ci", "1234"), try("rival", "1234567890")))

		persons := []api.Upload{r.upload("mine")}
		wantCode(t, r.ClaimFor(t.Context(), "rival", ref("m"), ours), api.NotFound)
		wantCode(t, r.ClaimFor(t.Context(), "ci", ref("m"), persons), api.NotFound)
		r.DiscardFor("rival", append(persons, ours...))
		misnamed := ours[0]
		misnamed.SHA256 = persons[0].SHA256
		r.DiscardFor("ci", []api.Upload{misnamed})
		wantCode(t, try("ci", "12345"), api.Limit)
		r.wantOnDisk("123456", "mine")

		must.OK(t, r.ClaimFor(t.Context(), "ci", ref("m"), ours))
		r.DiscardFor("ci", ours)
		r.restart()
		wantCode(t, try("ci", "12345"), api.Limit)
		r.needs.Store("m", files.Gone)
		r.update(func(tx *store.Tx) { r.Erase(tx, ref("m")) })

		must.Get(r.UploadFor("ci", "a.txt", 10, strings.NewReader("1234567890")))(t)
		time.Sleep(48 * time.Hour) // an upload that expires gives its share back
		must.OK(t, try("ci", "1234567890"))
	})
}
