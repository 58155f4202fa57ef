package bridge_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAResetKeepsAllButTheConversation(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		running := s.Mention(s.id, "hold")
		s.Mention(s.id, "next")
		kept := s.Engine.Opened[0].StateDir + "/conversation"
		must.OK(t, os.WriteFile(kept, nil, 0o600))
		Equal(t, CodeOf(s.Reset(t.Context(), s.id, api.Reset{Preset: "none"})), api.NotFound)
		Equal(t, CodeOf(s.Reset(t.Context(), s.Attach(Waker("1")).ID, api.Reset{})), api.Conflict)

		got := must.Get(s.Reset(t.Context(), s.id, api.Reset{Preset: "other", Model: "large"}))(t)
		synctest.Wait()
		Equal(t, got.Engine+" "+s.Engine.Opened[1].Model, "other large")
		Equal(t, errors.Is(os.Remove(kept), os.ErrNotExist), true)
		Contains(t, s.WantStates(running, "delivered running interrupted"), "reset")
		Equal(t, s.Engine.Ran(), "hold next")
		var kinds []string
		for _, e := range must.Get(s.Transcript(t.Context(), s.id, 0, 0))(t).Entries {
			kinds = append(kinds, string(e.Kind))
		}
		Equal(t, strings.Join(kinds, " "), "message end notice message end")

		// A crash came between the decision and the removal.
		must.OK(t, os.WriteFile(kept, nil, 0o600))
		s.Update(func(tx *store.Tx) { catalog.ChangeActivity(tx, s.id, func(a *catalog.Activity) { a.Resetting = true }) })
		s.Mention(s.id, "after")
		Equal(t, s.Engine.Ran(), "hold next")
		s.Restart()
		Equal(t, errors.Is(os.Remove(kept), os.ErrNotExist), true)
		Equal(t, s.Engine.Ran(), "hold next after")
	})
}

func TestAResetToAnotherModelEndsALimit(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.model.deaf = true
		s.limit(time.Time{})
		s.Mention(s.id, "one")
		Equal(t, must.Get(s.Reset(t.Context(), s.id, api.Reset{}))(t).State, api.SessionPaused)
		must.Get(s.Reset(t.Context(), s.id, api.Reset{Model: "cheap"}))(t)
		synctest.Wait()
		Equal(t, s.Log(s.id), "one:done")
	})
}
