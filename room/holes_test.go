package room

import (
	"errors"
	"fmt"
	"testing"

	"dshnode/node/api"
)

// Each page of every size, from every cursor and in both directions, is read with one message gone.
func TestAPageIsUnbrokenOnlyIfItSkipsNoMessage(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net, func(c *Config) { c.CacheSize = 4 })
		seqs := []uint64{0} // at which nothing is gone
		for i := range 7 {
			if i%3 == 1 {
				alder.add(fmt.Sprint("helper", i)) // an event that is no message
			}
			seqs = append(seqs, alder.say(fmt.Sprint(i)).Seq)
		}
		for _, h := range []*host{alder, birch} {
			id := h.show().ID
			for _, gone := range seqs {
				undo := errors.New("undo")
				if err := h.update(id, func(r room) error { comparePages(t, r, gone); return undo }); !errors.Is(err, undo) {
					t.Fatal(err)
				}
			}
		}
	})
}

func comparePages(t *testing.T, r room, gone uint64) {
	h := r.head()
	type read struct {
		from uint64
		req  readRequest
		want api.Page
	}
	var reads []read
	for seq := range h.Last + 2 {
		for _, limit := range []int{1, 2, 50} {
			reads = append(reads, read{from: seq + 1, req: readRequest{Before: seq + 2, Limit: limit}})
			if seq < h.Last {
				reads = append(reads, read{from: max(seq, h.Floor) + 1, req: readRequest{After: &seq, Limit: limit}})
			}
		}
	}
	for i := range reads {
		reads[i].want = r.messagePage(h, reads[i].req)
	}
	r.tx.Delete(r.key(messages).Num(gone))
	for _, c := range reads {
		page, reverse := r.messagePage(h, c.req), c.req.After == nil
		var last message
		if n := len(page.Messages); n > 0 && reverse {
			last, _ = r.message(page.Messages[0].Seq)
		} else if n > 0 {
			last, _ = r.message(page.Messages[n-1].Seq)
		}
		same := texts(page.Messages) == texts(c.want.Messages) && page.More == c.want.More
		if unbroken := r.unbroken(h, c.from, reverse, page, last.Nth); unbroken && !same || !unbroken && gone == 0 {
			t.Errorf("without message %d, the page %s from %d (reverse: %t) passes for unbroken: %t",
				gone, texts(page.Messages), c.from, reverse, unbroken)
		}
	}
}
