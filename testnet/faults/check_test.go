package faults_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/faults"
)

type history = *faults.History

// goodHistory has two mentions that were answered, one that a kill cut short, and a queued post.
func goodHistory() history {
	h := &faults.History{
		Faults: []faults.Fault{{Kind: faults.Kill, Node: "n", Aimed: time.Unix(20, 0), Landed: time.Unix(21, 0), Mended: time.Unix(28, 0), Posts: 2}},
		Sightings: []faults.Sighting{
			{ID: "a", Seq: 1, State: api.Committed, To: "s", Delivery: api.Running},
			{ID: "d", State: api.Queued},
			{ID: "b", Seq: 2, State: api.Committed, To: "s", Delivery: api.Done, Replied: true},
		},
	}
	setTurns(h, "a", "b", "c")
	h.Inboxes = map[string][]api.InboxItem{"": {{Message: "c", To: api.Member{ID: "s"}}}}
	var timeline []api.Message
	for i, state := range []api.DeliveryState{api.Done, api.Done, api.Interrupted} {
		id, seq := "abc"[i:i+1], uint64(i+1)
		h.Posts = append(h.Posts, faults.Post{Room: "r", Text: id, Mentions: []string{"s"}, Sent: time.Unix(10, 0), ID: id, Seq: seq, State: api.Committed})
		timeline = append(timeline, api.Message{ID: id, Content: api.Content{Text: id}, Seq: seq, State: api.Committed, Deliveries: []api.Delivery{{To: "s", State: state, Since: time.Unix(30, 0)}}})
	}
	h.Posts = append(h.Posts, faults.Post{Room: "r", Text: "d", ID: "d", State: api.Queued})
	h.Timelines = map[string][]api.Message{"r": append(timeline, api.Message{ID: "d", Content: api.Content{Text: "d"}, Seq: 4, State: api.Committed}, reply("a", 5), reply("b", 6))}
	return h
}

func reply(to string, seq uint64) api.Message {
	return api.Message{ID: "re:" + to, Content: api.Content{Text: to}, Seq: seq, State: api.Committed, ReplyTo: to, Author: api.Member{ID: "s"}}
}

func setTurns(h history, ids ...string) {
	h.Sessions = map[string]faults.Session{"s": {Node: "n", Turns: ids}}
}

func remove(h history) {
	s := h.Sessions["s"]
	s.Removed = true
	h.Sessions["s"] = s
}

func follow(h history, ids string) {
	h.Followers = []faults.Follower{{Room: "r", IDs: strings.Fields(ids)}}
}

func add(h history, m api.Message) { h.Timelines["r"] = append(h.Timelines["r"], m) }

func end(h history, i int, state api.DeliveryState) { h.Timelines["r"][i].Deliveries[0].State = state }

// vanish adds a post that mentions the session, and that no room has.
func vanish(h history, state api.MessageState) {
	h.Posts = append(h.Posts, faults.Post{Room: "r", ID: "e", Mentions: []string{"s"}, State: state})
}

func showRefused(h history) {
	h.Sightings = append(h.Sightings, faults.Sighting{ID: "e", State: api.Refused})
}

// noticed makes the interrupted mention a lead's, which has read its notice.
func noticed(h history) {
	h.Posts[2].Lead, h.Posts[2].Key, h.Sessions["lead"] = "lead", "c", faults.Session{Lead: true}
	h.Heard = []faults.Heard{{Key: "c"}}
	add(h, notice("c", 7))
}

// attached gives the first post a file, which its owner and its agent have read.
func attached(h history) {
	h.Posts[0].Files = []api.File{{Name: "f", SHA256: "sum"}}
	h.Timelines["r"][0].Files, h.Owners = slices.Clone(h.Posts[0].Files), map[string]string{"r": "n"}
	h.Copies = map[string][]faults.Copy{"a": {{Reader: "n", Name: "f", SHA256: "sum"}, {Reader: "s", Name: "f", SHA256: "sum"}}}
}

func notice(of string, seq uint64) api.Message {
	m := reply(of, seq)
	m.ID, m.Automatic, m.Deliveries = fmt.Sprint("notice", seq), api.AutoNotice, []api.Delivery{{To: "lead", State: api.Done}}
	return m
}

func TestTheCheckerFindsEachViolation(t *testing.T) {
	for kind, spoilers := range map[faults.Violation]map[string]func(history){
		faults.Lost: {
			"a committed post":        func(h history) { vanish(h, api.Committed) },
			"a queued post":           func(h history) { vanish(h, api.Queued) },
			"refused without a word":  func(h history) { remove(h); vanish(h, api.Queued) },
			"in another room":         func(h history) { h.Posts[3].Room = "other" },
			"a mention":               func(h history) { h.Posts[3].Mentions = []string{"s"} },
			"skipped by a follower":   func(h history) { follow(h, "a c d re:a re:b") },
			"a follower's last words": func(h history) { follow(h, "a b c d re:a") },
		},
		faults.Doubled: {
			"a post":        func(h history) { add(h, api.Message{ID: "e", Content: api.Content{Text: "d"}, Seq: 7}) },
			"a reply":       func(h history) { add(h, reply("a", 7)) },
			"to a follower": func(h history) { follow(h, "a b b c d re:a re:b") },
		},
		faults.NeverTold: {
			"a person":                          func(h history) { h.Inboxes = nil },
			"a person on another node":          func(h history) { h.Posts[2].Node = "other" },
			"a lead":                            func(h history) { noticed(h); h.Heard = nil },
			"a lead whose notice was cut short": func(h history) { noticed(h); h.Heard = nil; end(h, 6, api.Interrupted) },
		},
		faults.ToldTwice: {
			"in the room":  func(h history) { noticed(h); add(h, notice("c", 8)) },
			"to the model": func(h history) { noticed(h); h.Heard = append(h.Heard, h.Heard[0]) },
		},
		faults.FileHarmed: {
			"not in the message":        func(h history) { attached(h); h.Timelines["r"][0].Files = nil },
			"changed on the owner":      func(h history) { attached(h); h.Copies["a"][0].SHA256 = "other" },
			"never on the agent's disk": func(h history) { attached(h); h.Copies["a"] = h.Copies["a"][:1] },
		},
		faults.StrayFile: {"a part": func(h history) { attached(h); h.Partial = []string{"f.part"} }},
		faults.RanTwice: {
			"a finished turn":     func(h history) { setTurns(h, "a", "b", "c", "a") },
			"an interrupted turn": func(h history) { setTurns(h, "a", "b", "c", "c") },
		},
		faults.OutOfOrder: {
			"posts":         func(h history) { slices.Reverse(h.Posts) },
			"retried posts": func(h history) { h.Posts[0].Retries = 1; slices.Reverse(h.Posts[:2]) },
			"turns":         func(h history) { setTurns(h, "b", "a", "c") },
			"a timeline":    func(h history) { slices.Reverse(h.Timelines["r"]) },
			"to a follower": func(h history) { follow(h, "b a c d re:a re:b") },
		},
		faults.FalseState: {
			"a notice of what went well":  func(h history) { noticed(h); add(h, notice("a", 8)) },
			"another seq":                 func(h history) { h.Posts[0].Seq++ },
			"a post by nobody":            func(h history) { h.Posts = h.Posts[:3] },
			"a delivery with no mention":  func(h history) { h.Posts[0].Mentions = nil },
			"a turn with no delivery":     func(h history) { h.Sessions["other"] = faults.Session{Turns: []string{"a"}} },
			"a reply with no delivery":    func(h history) { add(h, reply("d", 7)) },
			"a reply to another text":     func(h history) { h.Timelines["r"][4].Text = "b" },
			"done with no turn":           func(h history) { setTurns(h, "b", "c") },
			"done with no reply":          func(h history) { h.Timelines["r"] = h.Timelines["r"][:5] },
			"failed for no reason":        func(h history) { end(h, 2, api.Failed) },
			"dropped for no reason":       func(h history) { setTurns(h, "a", "b"); end(h, 2, api.Dropped) },
			"dropped after it ran":        func(h history) { remove(h); end(h, 2, api.Dropped) },
			"interrupted with a reply":    func(h history) { add(h, reply("c", 7)) },
			"interrupted by a freeze":     func(h history) { h.Faults[0].Kind = faults.Freeze },
			"interrupted by an old kill":  func(h history) { h.Posts[2].Sent = time.Unix(25, 0) },
			"interrupted before the kill": func(h history) { h.Faults[0].Aimed = time.Unix(35, 0) },
			"two interrupted by one kill": func(h history) {
				end(h, 1, api.Interrupted)
				h.Inboxes[""] = append(h.Inboxes[""], api.InboxItem{Message: "b", To: api.Member{ID: "s"}})
				h.Timelines["r"], h.Sightings = h.Timelines["r"][:5], nil
			},
			"seen with another ending":   func(h history) { h.Sightings[0].Delivery = api.Interrupted },
			"seen as held":               func(h history) { h.Sightings[0].Delivery = api.Held },
			"seen done before its reply": func(h history) { h.Sightings[2].Replied = false },
			"seen for another session":   func(h history) { h.Sightings[0].To = "other" },
			"seen at another seq":        func(h history) { h.Sightings[0].Seq++ },
			"seen as refused":            func(h history) { h.Sightings[1].State = api.Refused },
			"seen and gone":              func(h history) { h.Sightings[1].ID = "e" },
			"followed and gone":          func(h history) { follow(h, "a b c d re:a re:b e") },
		},
		faults.NeverEnded: {
			"pending": func(h history) { end(h, 2, api.Pending) },
			"running": func(h history) { end(h, 0, api.Running) },
		},
	} {
		for name, spoil := range spoilers {
			h := goodHistory()
			spoil(h)
			verdict := faults.Check(*h)
			if !slices.Equal(slices.Collect(maps.Keys(verdict)), []faults.Violation{kind}) {
				t.Errorf("%s: want only %s, and found\n%s", name, kind, verdict)
			} else if !strings.Contains(verdict.String(), string(kind)+"\n\t"+verdict[kind][0]) {
				t.Errorf("%s: the report hides it:\n%s", name, verdict)
			}
		}
	}
}

func TestTheCheckerPassesGoodHistories(t *testing.T) {
	for name, vary := range map[string]func(history){
		"followed":                     func(h history) { follow(h, "a b c d re:a re:b") },
		"killed before the turn began": func(h history) { setTurns(h, "a", "b") },
		"removed before its turn":      func(h history) { setTurns(h, "a", "b"); remove(h); end(h, 2, api.Dropped) },
		"removed before its reply":     func(h history) { remove(h); end(h, 2, api.Failed) },
		"removed while queued":         func(h history) { remove(h); vanish(h, api.Queued); showRefused(h) },
	} {
		h := goodHistory()
		vary(h)
		if verdict := faults.Check(*h); len(verdict) > 0 {
			t.Errorf("%s: found\n%s", name, verdict)
		}
	}
}

func TestOnlyARemovalExcusesTheRefusalOfAQueuedPost(t *testing.T) {
	for name, spoil := range map[string]func(history){
		"nobody was removed": func(h history) { vanish(h, api.Queued) },
		"it was committed":   func(h history) { remove(h); vanish(h, api.Committed) },
	} {
		h := goodHistory()
		spoil(h)
		showRefused(h)
		if verdict := faults.Check(*h); len(verdict[faults.Lost]) != 1 {
			t.Errorf("%s: found\n%s", name, verdict)
		}
	}
}

func TestATallySaysWhatHappened(t *testing.T) {
	report := goodHistory().Tally().String()
	for _, want := range []string{
		" 1 kills, 1 of a node with posts in hand", " 4 posts acknowledged, 1 as queued and 0 after",
		" 6 messages", " 3 turns begun; 2 deliveries done, 1 interrupted",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in\n%s", want, report)
		}
	}
}
