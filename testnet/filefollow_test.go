package testnet_test

import (
	"sync"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAPostIsFollowedWhileItsFilesMoveAndNoLonger(t *testing.T) {
	alder, birch, room := linked(t, "")
	alder.stop()
	birch.awaitRoom(room, func(r api.Room) bool { return r.State == api.Offline })
	data := noise(48 << 20)
	m := birch.send(room, api.Post{Attach: birch.attaching("big", data)})
	must.OK(t, unless(m.State == api.Queued && m.Moving == nil, m))

	follow := func(progress func(api.FileProgress)) api.Message {
		alder.start()
		eventually(t, func() (err error) {
			m, err = birch.Client.Message(t.Context(), room, m.ID)
			return unless(err == nil && (m.Moving != nil || m.State == api.Committed), m)
		})
		return must.Get(birch.Client.AwaitFiles(t.Context(), room, m, progress))(t)
	}
	var once sync.Once
	away := follow(func(p api.FileProgress) {
		must.OK(t, unless(p.Total == int64(len(data)), p))
		once.Do(alder.stop)
	})
	must.OK(t, unless(away.Moving == nil, away)) // it is queued, unless the files were quicker than the stop
	once.Do(alder.stop)

	must.OK(t, unless(follow(func(api.FileProgress) {}).State == api.Committed, m))
	alder.wantFile(room, m, "big", data)
}
