package room

import (
	"bytes"
	"context"
	"io"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

// fieldsOf lists all that can be set in v, depth first.
func fieldsOf(v reflect.Value) (all []reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			all = append(all, fieldsOf(v.Field(i))...)
		}
		return all
	case reflect.Pointer:
		all = fieldsOf(v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			all = append(all, fieldsOf(v.Index(i))...)
		}
	default:
	}
	if v.CanSet() {
		all = append(all, v)
	}
	return all
}

// spoil changes one field of a message. Changing its bytes would seldom get past the decoder.
func spoil(message any, field uint16, text string, number uint64) {
	all := fieldsOf(reflect.ValueOf(message))
	if len(all) == 0 {
		return
	}
	switch v := all[int(field)%len(all)]; {
	case v.Kind() == reflect.String:
		v.SetString(string([]rune(text))) // the decoder lets only UTF-8 through
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanUint():
		v.SetUint(number)
	case v.CanInt():
		v.SetInt(int64(number))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(text))
	case v.Kind() == reflect.Slice && number%2 == 1:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
	case v.Kind() == reflect.Pointer && v.IsNil():
		v.Set(reflect.New(v.Type().Elem()))
	default:
		v.SetZero()
	}
}

// useEveryCall has a link and its owner make every call between them. Any may be refused.
func useEveryCall(alder, birch *host, bot api.Session) (errs []error) {
	ctx := context.Background()
	try := func(_ any, err error) { synctest.Wait(); errs = append(errs, err) }
	peer, _ := alder.Peer(birch.id)
	try(alder.Invite(ctx, me, "r", peer, &bot, ""))
	m, err := birch.try(me, api.Post{Text: "hello", Mentions: []string{"bot", "alder"}})
	try(m, err)
	try(birch.Step(ctx, me, "r", api.TaskRequest{Action: api.Offer, To: "bot", Text: "a task"}))
	try(birch.Add(ctx, me, "r", birch.newSession("second"), ""))
	try(birch.Read(ctx, me, "r", api.Read{Happenings: true}))
	if rec, err := birch.locate(me, "r"); err == nil {
		try(messageQuery.ask(ctx, birch.Rooms, rec, m.ID)) // Message would find it in the cache
		try(matchQuery.ask(ctx, birch.Rooms, rec, timeline.Shorthand{Prefix: "m_a", Task: true}))
		try(bookmarkQuery.ask(ctx, birch.Rooms, rec, bookmarkRequest{Seq: m.Seq, Person: birch.id, Last: m.Seq}))
	}
	try(birch.Outcome(ctx, me, "r", m.ID, api.Follow{}))
	try(birch.Tasks(ctx, me, "r", "", 0))
	try(birch.Search(ctx, me, "r", api.Search{Words: "hello"}))
	try(birch.Audit(ctx, me, "r", api.AuditQuery{}))
	try(birch.Events(ctx, me, "r", 0))
	try(birch.Withdraw(ctx, me, "r", m.ID))
	try(alder.Transfer("r", peer))
	time.Sleep(3 * retryPause)
	try(alder.try(me, api.Post{Text: "afterwards", Mentions: []string{"bot"}}))
	return errs
}

// wantSound fails unless h can still read all that it has, and the logs that it owns verify.
func wantSound(t *testing.T, h *host) {
	t.Helper()
	for _, r := range must.Get(h.List(me))(t) {
		page := must.Get(h.Read(context.Background(), me, r.ID, api.Read{Happenings: true}))(t)
		must.Get(json.Marshal(must.Get(h.Show(me, r.ID))(t)))(t)
		if _, err := json.Marshal(page); err != nil {
			t.Fatalf("%s can't show its room: %v", h.id, err)
		}
		if r.Role == api.Owner {
			var export bytes.Buffer
			must.OK(t, h.Export(context.Background(), me, r.ID, &export))
			if _, err := timeline.Verify(&export, checkSignature, nil); err != nil {
				t.Fatalf("the log of %s: %v", h.id, err)
			}
		}
	}
}

// FuzzPeersMessage spoils one field of one request or answer between an owner and its link. Neither
// may panic, spin, or spoil its own store, and no session gets a message twice.
func FuzzPeersMessage(f *testing.F) {
	methods := []string{methodInvite, methodPoll, methodPush, methodRead, methodMessage, methodOutcome, methodTasks, methodReading, methodSearch,
		methodAudit, methodLog, methodPropose, methodCopy, methodHandover, methodMatch}
	for method := range uint8(len(methods)) {
		f.Add(method, method%2 == 1, uint8(0), uint16(2), "\x00", uint64(1<<63))
	}
	f.Fuzz(func(t *testing.T, method uint8, answer bool, nth uint8, field uint16, text string, number uint64) {
		rig(t, func(t *testing.T, net *network) {
			alder, birch := net.host("alder"), net.host("birch")
			birch.grants[alder.id] = []api.Grant{api.GrantWake, api.GrantManage}
			must.Get(alder.Create(me, "r"))(t)
			alder.say("before")
			chosen, seen := methods[int(method)%len(methods)], new(atomic.Int32)
			meet := func(message any) {
				if seen.Add(1) == int32(nth%8)+1 {
					spoil(message, field, text, number)
				}
			}
			net.setMeddle(func(method string, reply any) error {
				if answer && method == chosen {
					meet(reply)
				}
				return nil
			})
			for _, h := range []*host{alder, birch} {
				serve := h.handlers[chosen]
				h.handlers[chosen] = func(ctx context.Context, from api.Peer, decode func(any) error) (any, error) {
					return serve(ctx, from, func(request any) error {
						err := decode(request)
						if !answer {
							meet(request)
						}
						return err
					})
				}
			}
			for i, err := range useEveryCall(alder, birch, birch.newSession("bot")) {
				if api.CodeOf(err) == api.Internal {
					t.Errorf("step %d: %v", i, err)
				}
			}
			if seen.Load() == 0 {
				t.Errorf("%s was never called", chosen)
			}
			net.setMeddle(nil)
			wantSound(t, alder)
			wantSound(t, birch)
		})
	})
}

// FuzzPeersMessage found this: the new owner took the offer for ever, inside its store's one writer.
func TestAMisnumberedOfferInATransferIsTakenOnce(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		birch.grants[alder.id] = []api.Grant{api.GrantWake, api.GrantManage}
		birch.handlers[methodCopy] = peercall.Serve(func(ctx context.Context, from api.Peer, req copyRequest) (timeline.Head, error) {
			if req.Last {
				req.State.Queues = []row[offerQueue]{{ID: birch.id, Value: offerQueue{Tail: 1}}}
				req.State.Offers = []row[offer]{{ID: birch.id, Number: 1, Value: offer{Erase: api.MessageID.New()}}}
			}
			return peerServer{birch.Rooms}.serveCopy(ctx, from, req)
		})
		peer, _ := alder.Peer(birch.id)
		must.Get(alder.Transfer("r", peer))(t)
		time.Sleep(3 * retryPause)
		equal(t, birch.show().Role, api.Owner)
		birch.say("afterwards", "bot")
		equal(t, len(birch.inbox(bot)), 1)
	})
}

// FuzzEvent has an owner put any data in its log, with the right hash. A link follows it or stops,
// and an export of it is replayed or refused.
func FuzzEvent(f *testing.F) {
	for k, data := range map[timeline.Kind]string{
		"created": `{"name":"\u0000"}`, "member": `{"member":{"id":"a\u0000b"}}`, "removed": `{"member":{"id":"birch"}}`,
		"message": `{"id":"m","to":[{}],"task":{}}`, "delivery": `{"seq":4,"state":"done"}`, "approval": `{}`,
		"withdrawn": `{"seq":99}`, "owner": `{"epoch":-1}`, "restored": `null`, "newer": `[]`,
	} {
		f.Add(string(k), []byte(data), int64(1))
	}
	f.Add("message", []byte(`{}`), int64(1<<62))
	f.Fuzz(func(t *testing.T, k string, data []byte, at int64) {
		rig(t, func(t *testing.T, net *network) {
			alder, birch, _ := linked(net)
			alder.say("before", "bot")
			id := alder.show().ID
			must.OK(t, alder.update(id, func(r room) error {
				h := r.timeline().Head()
				ev := timeline.Event{Seq: h.Seq + 1, At: at, Kind: timeline.Kind([]rune(k)), Data: data}
				ev.Hash = ev.HashAfter(h.Hash)
				r.tx.Put(r.key("r/log/").Num(ev.Seq), ev)
				if h.Seq, h.Hash = ev.Seq, ev.Hash; ev.Kind == "message" {
					h.Messages++ // or the link would be sent a snapshot, which wipes what it made of the event
				}
				r.tx.Put(r.key("r/head/"), h)
				r.changed()
				return nil
			}))
			synctest.Wait()
			following := must.Get(store.Read(birch.store, func(tx *store.Tx) (bool, error) {
				r, _ := birch.open(tx, id)
				return r.Detached || r.timeline().Head().Seq == must.Get(alder.Events(context.Background(), me, id, 1<<62))(t).Head, nil
			}))(t)
			if !following {
				t.Errorf("the link neither took the event nor stopped: %+v", birch.show())
			}
			_, _ = birch.At(context.Background(), me, id, 0)
			_, _ = birch.Audit(context.Background(), me, id, api.AuditQuery{})
			alder.stop() // so that the link reads its cache
			wantSound(t, birch)
		})
	})
}

// FuzzExport writes over a part of a real export. What still verifies must tell the same history.
func FuzzExport(f *testing.F) {
	f.Add(uint16(0), uint16(0), []byte("\uFEFF\r\n"))
	f.Add(uint16(300), uint16(1), []byte("x"))
	f.Add(uint16(0), uint16(1<<15), []byte(`{"seal":{"format":"dshnode room export 1"}}`))
	var (
		once     sync.Once
		original bytes.Buffer
	)
	f.Fuzz(func(t *testing.T, at, cut uint16, put []byte) {
		once.Do(func() {
			rig(t, func(_ *testing.T, net *network) {
				alder, _, _ := linked(net)
				must.Get(alder.Withdraw(context.Background(), me, "r", alder.say("taken back").ID))(t)
				alder.say("你好 \"bot\"", "bot")
				must.OK(t, alder.Export(context.Background(), me, "r", &original))
			})
		})
		tell := func(export io.Reader) (history []api.Happening, err error) {
			var replay timeline.Replay
			_, err = timeline.Verify(export, checkSignature, func(h api.Happening) error { history = append(history, replay.Apply(h)); return nil })
			return history, err
		}
		whole := original.Bytes()
		from := int(at) % len(whole)
		edited := slices.Concat(whole[:from], put, whole[min(from+int(cut), len(whole)):])
		switch got, err := tell(bytes.NewReader(edited)); {
		case err != nil && api.CodeOf(err) != api.Corrupt:
			t.Fatal(err)
		case err == nil && !reflect.DeepEqual(got, must.Get(tell(bytes.NewReader(whole)))(t)):
			t.Fatalf("this verifies:\n%s", edited)
		}
	})
}
