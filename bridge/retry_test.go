package bridge_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAnyFailedMessageIsRetried(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		var ids []string
		for _, text := range []string{"fail", "hold", "crash", "fail", "done", "done"} {
			ids = append(ids, s.Deliver(s.NewWake(s.id, text)).MessageID)
		}
		must.Get(s.CancelDelivery(t.Context(), s.id, ""))(t)
		s.Restart()
		s.Update(func(tx *store.Tx) { s.Interrupt(tx, "room", 4, s.id, "cancelled") })
		Equal(t, s.session().Retryable, 3)
		Equal(t, CodeOf(s.RetryDelivery(s.id, ids[3])), api.Conflict)

		s.pause()
		s.Mention(s.id, "new")
		retried := must.Get(s.RetryAll(s.id))(t)
		Equal(t, strings.Join(retried.Messages, " "), ids[0]+" "+ids[2])
		Equal(t, retried.Skipped[0].StoppedBy, api.StoppedByPerson)
		s.resume()
		must.Get(s.RetryDelivery(s.id, ids[1]))(t)
		s.Proceed()
		Equal(t, s.Engine.Ran(), "fail hold crash fail done done fail crash new hold")
	})
}

func TestARetryWaitsBehindAPausedTurn(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.Mention(s.id, "fail")
		seq := s.Mention(s.id, "hold")
		s.pause()
		must.Get(s.RetryDelivery(s.id, ""))(t)
		s.Mention(s.id, "new")
		s.CallOff(seq, s.id) // which finds it by its new place
		s.resume()
		Equal(t, s.Engine.Ran(), "fail hold fail new")
	})
}

func TestWhatARestoreOrARepairInterruptsIsKeptWithinABound(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.pause()
		s.Fill(s.id, inbox.MaxRetryable+5)
		must.OK(t, s.Restored())
		Equal(t, s.Rows("b/delivery/"), inbox.MaxRetryable)
		Equal(t, must.Get(s.Retryable(s.id))(t)[0].Seq, 6)
		retried := must.Get(s.RetryAll(s.id))(t)
		Equal(t, len(retried.Messages), inbox.MaxRetryable)
		Equal(t, retried.Session.Retryable, 0)
		synctest.Wait()

		must.Get(bridge.Repair(s.Config.Store))(t)
		Equal(t, s.session().Retryable, inbox.MaxRetryable)
		Equal(t, s.StateOf(s.id), api.SessionPaused)
	})
}
