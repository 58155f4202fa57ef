package bridge_test

import (
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAPeersPrefixFindsOnlyWhatItMayList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alder, birch := NewRig(t, "alder"), NewRig(t, "birch")
		id := birch.NewSession("worker")
		Equal(t, must.Get(birch.Find(id[:3]))(t).ID, id)
		Equal(t, CodeOf(birch.FindOn(t.Context(), "", id[:3], api.LookupName)), api.NotFound)

		Pair(alder, birch)
		peer := birch.Config.Self.ID
		Equal(t, CodeOf(alder.FindOn(t.Context(), peer, id[:17], api.LookupAuto)), api.NotFound)
		alder.Refuses(api.NotFound, "", api.Send{Peer: peer, To: id[:17], Text: "hello"})

		Pair(alder, birch, api.GrantWake)
		Equal(t, must.Get(alder.FindOn(t.Context(), peer, id[:3], api.LookupAuto))(t).ID, id)
		Equal(t, alder.MustSend("", api.Send{Peer: peer, To: id[:3], Text: "hello"}).To, id)

		titled := birch.NewSession(id[:10])
		Equal(t, must.Get(birch.Find(id[:10]))(t).ID, titled)
		Equal(t, must.Get(alder.FindOn(t.Context(), peer, id[:10], api.LookupAuto))(t).ID, titled)
	})
}
