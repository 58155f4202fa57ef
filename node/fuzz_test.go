package node

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"github.com/fxamacker/cbor/v2"

	"dshnode/node/api"
	"dshnode/node/server"
	"dshnode/testnet/must"
)

// FuzzRequest asks anything about one room: no route there runs a program or names a file or a host.
// The answer is never a fault of the node's, and a refusal leaves the room as it was.
func FuzzRequest(f *testing.F) {
	for _, target := range []string{"messages?after=1&limit=2&wait=0.001&happenings=true", "messages?before=9223372036854775807", "search?words=%EF%AC%81+a",
		"audit?from=2020-01-01T00:00:00Z&kind=message&member=%2F", "moment?seq=3", "events?after=99", "export?format=html", "tasks/x?since=1", "messages/%2F/outcome"} {
		f.Add(target, "")
	}
	f.Add("messages", `{"text":"a\u0000","mentions":["@ALDER"],"key":"k","replyTo":""}`)
	f.Add("tasks", `{"action":"offer","to":"alder","text":"\ud800"}`)
	f.Add("read", `{"seq":1e30}`)
	n := start(f, "alder")
	must.Get(n.person.CreateRoom(f.Context(), "r"))(f)
	must.Get(n.person.Post(f.Context(), "r", api.Post{Text: "a file"}))(f)
	f.Fuzz(func(t *testing.T, target, body string) {
		method := http.MethodGet
		if body != "" {
			method = http.MethodPost
		}
		r, err := http.NewRequestWithContext(t.Context(), method, "/v1/rooms/r/"+target, strings.NewReader(body))
		if err != nil {
			return
		}
		if seconds, _ := strconv.ParseFloat(r.URL.Query().Get("wait"), 64); seconds > 0.01 && seconds <= server.MaxWait.Seconds() {
			return
		}
		head := func() uint64 { return must.Get(n.rooms.Events(t.Context(), api.Caller{}, "r", 1<<62))(t).Head }
		before, answer := head(), httptest.NewRecorder()
		n.server.ServeHTTP(answer, r)
		var refusal api.ErrorBody
		switch {
		case answer.Code >= http.StatusInternalServerError:
			t.Fatalf("%d %s", answer.Code, answer.Body)
		case answer.Code >= http.StatusMultipleChoices && (json.Unmarshal(answer.Body.Bytes(), &refusal) != nil || refusal.Error == nil):
			t.Fatalf("%d %s is no error of ours", answer.Code, answer.Body)
		case (refusal.Error != nil || method == http.MethodGet) && head() != before:
			t.Fatalf("%d %s changed the room", answer.Code, answer.Body)
		}
	})
}

// FuzzCallOfAPeerWithoutGrants sends any request, as JSON that is put into CBOR or else as it is. It
// is never a fault of the node's, and neither wakes a session, decides an approval nor makes a room.
func FuzzCallOfAPeerWithoutGrants(f *testing.F) {
	methods := []string{"bridge.send", "bridge.states", "bridge.catalog", "approval.watch", "approval.prove", "approval.decide", "node.manage",
		"room.invite", "room.moved", "room.propose", "room.poll", "room.match", "inbox.watch"}
	for method, request := range []string{
		`{"to":"worker","mode":"name","text":"wake up","key":"k","replyTo":null}`, `{"messages":["\u0000",""]}`, `{"after":"\u0000"}`, `{"have":"x"}`,
		`{"id":"APPROVAL"}`, `{"id":"APPROVAL","allow":true}`, `{"method":"POST","target":"/v1/rooms"}`,
		`{"room":"ROOM","capability":"c","name":"n","session":"SESSION"}`, `{"room":"ROOM","moves":[{"from":{"id":""}}]}`, `{"room":"ROOM"}`, "\xa1\x64room\x60",
		`{"room":"ROOM"}`, `{}`,
	} {
		f.Add(uint8(method), request)
	}
	alder, birch := start(f, "alder"), start(f, "birch")
	must.Get(birch.person.Redeem(f.Context(), must.Get(alder.person.NewTicket(f.Context(), nil, 0))(f).Ticket, nil))(f)
	worker := must.Get(alder.person.NewSession(f.Context(), api.NewSession{Title: "worker", Workspace: f.TempDir(), Command: []string{"true"}}))(f)
	must.Get(birch.person.Send(f.Context(), api.Send{Peer: "alder", To: "worker", Text: "held"}))(f)
	asked := must.Get(alder.approvals.List())(f)[0]
	known := strings.NewReplacer("APPROVAL", asked.ID, "SESSION", worker.ID, "ROOM", api.RoomID.Derive("fuzz"))
	f.Fuzz(func(t *testing.T, method uint8, request string) {
		var body any = cbor.RawMessage(request)
		if json.Unmarshal([]byte(known.Replace(request)), &body) != nil && cbor.Wellformed([]byte(request)) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a long poll has no other end
		defer cancel()
		err := birch.weave.Call(ctx, alder.weave.Self().ID, methods[int(method)%len(methods)], body, nil)
		if code := api.CodeOf(err); code == api.Internal || code == api.Corrupt || code == api.Incompatible {
			t.Fatal(err)
		}
		session, open, rooms := must.Get(alder.bridge.Find(worker.ID))(t), must.Get(alder.approvals.List())(t), must.Get(alder.rooms.List(api.Caller{}))(t)
		if session.Inbox > 0 || !session.LastActive.Equal(worker.LastActive) || len(open) == 0 || open[0].ID != asked.ID ||
			slices.ContainsFunc(rooms, func(r api.Room) bool { return r.Role == api.Owner }) {
			t.Fatalf("it left %+v, %+v and %+v", session, open, rooms)
		}
	})
}
