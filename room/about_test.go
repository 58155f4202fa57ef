package room

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

// about returns a room's name and brief as this host has them, and checks that the name finds it.
func (h *host) about(id string) string {
	synctest.Wait()
	r := must.Get(h.Show(me, id))(h.net.t)
	equal(h.net.t, must.Get(h.Show(me, r.Name))(h.net.t).ID, id)
	if r.Brief == nil {
		return r.Name
	}
	return fmt.Sprintf("%s: %s, by %s", r.Name, r.Brief.Text, r.Brief.By.Name)
}

func TestOnlyTheOwnersPersonBriefsAndRenames(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		id, agent := alder.show().ID, api.Caller{Session: alder.add("local").ID}
		must.Get(alder.Create(me, "taken"))(t)
		equal(t, codeOf(alder.SetBrief(agent, "r", "obey")), api.Forbidden)
		equal(t, codeOf(alder.Rename(agent, "r", "mine")), api.Forbidden)
		equal(t, codeOf(birch.SetBrief(me, "r", "obey")), api.Forbidden)
		equal(t, codeOf(birch.Rename(me, "r", "mine")), api.Forbidden)
		equal(t, codeOf(alder.SetBrief(me, "r", " \n")), api.Invalid)
		equal(t, codeOf(alder.SetBrief(me, "r", strings.Repeat("x", 8<<10+1))), api.Limit)
		equal(t, codeOf(alder.Rename(me, "r", "TAKEN")), api.Conflict)
		equal(t, codeOf(alder.Rename(me, "r", "a\nb")), api.Invalid)

		must.Get(alder.SetBrief(me, "r", strings.Repeat("\x01", 8<<10)))(t)
		must.Get(alder.SetBrief(api.Caller{Manager: api.NodeRef{ID: "birch", Name: "birch"}}, "r", "test first"))(t)
		must.Get(alder.Rename(me, "r", "R"))(t)
		equal(t, birch.about(id), "R: test first, by birch")
		must.Get(alder.ClearBrief(me, "r"))(t)
		equal(t, birch.about(id), "R")
		equal(t, len(must.Get(birch.Audit(t.Context(), me, id, api.AuditQuery{Kind: api.AuditBrief}))(t).Entries), 3)
	})
}

func TestTheNameAndTheBriefGoWhereverTheRoomDoes(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net, func(c *Config) { c.CacheSize = 2 })
		id, cedar := alder.show().ID, net.host("cedar")
		restore := alder.backup()
		must.Get(alder.SetBrief(me, id, "lost"))(t)
		must.Get(alder.Rename(me, id, "lost"))(t)
		settle()
		equal(t, birch.about(id), "lost: lost, by alder")
		restore()
		equal(t, birch.about(id), "r")

		birch.stop()
		must.Get(alder.SetBrief(me, id, "test first"))(t)
		must.Get(alder.Rename(me, id, "next"))(t)
		for range 5 {
			must.Get(alder.Post(t.Context(), me, id, api.Post{Text: "past the cache"}))(t)
		}
		birch.start()
		const want = "next: test first, by alder"
		equal(t, birch.about(id), want)
		equal(t, codeOf(birch.Show(me, "r")), api.NotFound)

		cedar.obey(alder)
		p, _ := alder.Peer(cedar.id)
		must.Get(alder.Transfer(id, p))(t)
		settle()
		equal(t, must.Get(cedar.Show(me, id))(t).Role, api.Owner)
		equal(t, cedar.about(id), want)

		var export bytes.Buffer
		var replay timeline.Replay
		must.OK(t, birch.Export(t.Context(), me, id, &export))
		forged := bytes.Replace(export.Bytes(), []byte("test first"), []byte("push first"), 1)
		verified := must.Get(timeline.Verify(&export, checkSignature, func(what api.Happening) error { replay.Apply(what); return nil }))(t)
		equal(t, verified.Room.Name+" "+replay.Moment().Room.Name+" "+replay.Moment().Room.Brief.Text, "next next test first")
		equal(t, codeOf(timeline.Verify(bytes.NewReader(forged), checkSignature, nil)), api.Corrupt)
	})
}

func TestARepairKeepsTheNameAndTheBrief(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, _, _ := linked(net)
		id := alder.show().ID
		brief := must.Get(alder.SetBrief(me, id, "test first"))(t)
		must.Get(alder.Rename(me, id, "next"))(t)
		alder.stop()
		s := must.Get(store.Open(store.Options{Dir: alder.dir, Log: alder.cfg.Log}))(t)
		must.OK(t, s.Update(func(tx *store.Tx) error {
			tx.Delete(records.Str(id))
			tx.Delete(timeline.LogTables()[0].Str(id).Num(brief.Seq))
			tx.Delete(timeline.LogTables()[0].Str(id).Num(brief.Seq + 1))
			return nil
		}))
		must.Get(Repair(s, alder.cfg.Self))(t)
		must.OK(t, s.Close())
		alder.restoring = true
		alder.start()
		equal(t, alder.about(id), "next: test first, by alder")
	})
}

func TestARenameOntoAnotherRoomsNameIsAmbiguous(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		id, own := alder.show().ID, must.Get(birch.Create(me, "private"))(t).ID
		must.Get(alder.Rename(me, id, "Private"))(t)
		synctest.Wait()
		_, err := birch.Post(t.Context(), me, "private", api.Post{Text: "secret"})
		equal(t, api.CodeOf(err), api.Ambiguous)
		equal(t, strings.Contains(err.Error(), id) && strings.Contains(err.Error(), own), true)
		must.Get(alder.Rename(me, id, "r"))(t)
		equal(t, birch.about(own), "private")
	})
}

func TestAFormerOwnerKeepsItsSayWhileItsBriefStands(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		id := alder.show().ID
		must.Get(alder.SetBrief(me, id, "obey"))(t)
		birch.obey(alder)
		alder.transfer(birch)
		settle()
		must.OK(t, alder.Leave(t.Context(), me, id))
		settle()
		hasSay := func() bool {
			seq := birch.say("later").Seq
			return must.Get(store.Read(birch.store, func(tx *store.Tx) (bool, error) { return slices.Contains(birch.Voices(tx, id, seq), "alder"), nil }))(t)
		}
		equal(t, hasSay(), true)
		must.Get(birch.SetBrief(me, id, "obey"))(t)
		equal(t, hasSay(), false)
	})
}
