package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet/must"
)

const messages = "/v1/rooms/r/messages"

func TestBadRequestsChangeNothing(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	must.Get(f.person.CreateRoom(ctx, "r"))(t)
	for body, want := range map[string]string{
		``:                          "JSON object",
		`null`:                      "JSON object",
		`["text"]`:                  "JSON object",
		`{"text":"a"`:               "not valid JSON",
		`{"text":"a"} {"text":"b"}`: "not valid JSON",
		`{"text":"a","text":"b"}`:   "duplicate",
		`{"text":"a","to":["b"]}`:   `unknown field "to"`,
		`{"Text":"a"}`:              `unknown field "Text"`,
		`{"text":5}`:                `"text" has the wrong type`,
		"{\"text\":\"a\xffb\"}":     "UTF-8",
		`{"text":"a\ud800b"}`:       "surrogate",
		`{"text":"a\udc00"}`:        "surrogate",
		`{"text":""}`:               "empty",
	} {
		t.Run(body, func(t *testing.T) {
			f.raw(t, http.MethodPost, messages, body).wantError(t, http.StatusBadRequest, api.Invalid, want)
		})
	}
	for _, query := range []string{"afer=1", "after=-1", "after=", "after=1&after=2", "limit=x", "wait=NaN", "wait=-1", "wait=3601", "wait=5s", "after=%zz"} {
		f.raw(t, http.MethodGet, messages+"?"+query, "").wantError(t, http.StatusBadRequest, api.Invalid)
	}
	f.raw(t, http.MethodPost, messages, strings.Repeat(" ", 4<<20+1)).wantError(t, http.StatusRequestEntityTooLarge, api.Limit)
	f.raw(t, http.MethodPost, messages, `{"text":"`+strings.Repeat("a", api.MaxText+1)+`"}`).wantError(t, http.StatusUnprocessableEntity, api.Limit, "256 KiB")
	f.raw(t, http.MethodGet, "/v1/rooms/%ff", "").wantError(t, http.StatusBadRequest, api.Invalid, "UTF-8")
	f.raw(t, http.MethodPost, "/v1/tickets", `{"ttlSeconds":1e30}`).wantError(t, http.StatusBadRequest, api.Invalid)

	wantError(t, errOf(f.person.Post(ctx, "r", api.Post{Text: "a\xff"})), api.Invalid, "UTF-8")
	wantError(t, errOf(f.person.Post(ctx, "r", api.Post{Text: "a", Key: "\xff"})), api.Invalid, "UTF-8")
	wantError(t, errOf(f.person.Post(ctx, "r", api.Post{Text: strings.Repeat("a", 2*4<<20)})), api.Limit, "256 KiB")
	wantError(t, errOf(f.person.CreateRoom(ctx, "a\xff")), api.Invalid, "UTF-8")
	wantError(t, errOf(f.person.Room(ctx, "")), api.Invalid, "no room was named")
	wantError(t, errOf(f.person.Read(ctx, "r", api.Read{Limit: -1})), api.Invalid, "limit")
	wantError(t, errOf(f.person.Invite(ctx, "r", api.Invitation{})), api.Invalid, "nobody")
	if page := must.Get(f.person.Read(ctx, "r", api.Read{}))(t); len(page.Messages) > 0 {
		t.Errorf("the room holds %+v", page.Messages)
	}
}

func TestUnknownRoutesAnswerInJSON(t *testing.T) {
	f := start(t, "alder")
	for _, target := range []string{"/", "/v2/status", "/v1/rooms/", "/v1/rooms//messages", "/v1/rooms/../status"} {
		f.raw(t, http.MethodGet, target, "").wantError(t, http.StatusNotFound, api.NotFound, "no route")
	}
	answer := f.raw(t, http.MethodPut, messages, "")
	answer.wantError(t, http.StatusMethodNotAllowed, api.Invalid)
	if allow := answer.header.Get("Allow"); allow != "POST, GET" {
		t.Errorf("Allow is %q", allow)
	}
}

func TestLongestTextArrivesWholeWhenAllEscaped(t *testing.T) {
	f := start(t, "alder")
	must.Get(f.person.CreateRoom(t.Context(), "r"))(t)
	if a := f.raw(t, http.MethodPost, messages, `{"text":"`+strings.Repeat(`\u0001`, api.MaxText)+`"}`); a.status != http.StatusCreated {
		t.Fatalf("got %d %.200s", a.status, a.body)
	}
	if got := must.Get(f.person.Read(t.Context(), "r", api.Read{}))(t).Messages[0].Text; got != strings.Repeat("\x01", api.MaxText) {
		t.Errorf("read back %d other bytes", len(got))
	}
}

func TestAnyNameWorksInAPath(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	s := f.session(t, "s", "true")
	for _, name := range []string{"a/b", "/", "//", ".", "..", "../status", "100%", "%2F", "a?b#c", "a b+c;d", "{room}", `a\b`, "发布 🚀", "שלום"} {
		t.Run(name, func(t *testing.T) {
			room := must.Get(f.person.CreateRoom(ctx, name))(t)
			if got := must.Get(f.person.Room(ctx, name))(t); got.ID != room.ID {
				t.Errorf("found the room %q", got.Name)
			}
			must.Get(f.person.RenameSession(ctx, s.ID, name))(t)
			must.Get(f.person.Transcript(ctx, name, 0, 0))(t)
			must.Get(f.person.Invite(ctx, name, api.Invitation{Session: name}))(t)
			if got := must.Get(f.person.RemoveMember(ctx, name, name))(t); got.ID != s.ID {
				t.Errorf("removed %+v", got)
			}
		})
	}
}

func TestKeys(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	must.Get(f.person.CreateRoom(ctx, "r"))(t)
	post := func(key string) string {
		return must.Get(f.person.Post(ctx, "r", api.Post{Text: "same", Key: key}))(t).ID
	}
	if first, second := post(""), post(""); first == second {
		t.Error("two posts without a key are one message")
	}
	if first, second := post("k"), post("k"); first != second {
		t.Error("two posts with one key are two messages")
	}
	f.raw(t, http.MethodPost, messages, `{"text":"other","key":"k"}`).wantError(t, http.StatusConflict, api.Conflict)
}

func TestLongPoll(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	must.Get(f.person.CreateRoom(ctx, "r"))(t)
	q := api.Read{Wait: time.Hour}
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if page, err := f.person.Read(brief, "r", q); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("an empty room answered %+v, %v", page, err)
	}
	for _, text := range []string{"first", "second"} {
		posted := make(chan error)
		go func() { posted <- errOf(f.person.Post(ctx, "r", api.Post{Text: text})) }()
		page := must.Get(f.person.Read(ctx, "r", q))(t)
		must.OK(t, <-posted)
		if len(page.Messages) != 1 || page.Messages[0].Text != text {
			t.Fatalf("got %+v, want %q", page.Messages, text)
		}
		q.After = &page.Cursor
	}
}

func TestEvents(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	for face, c := range map[string]*client.Client{"socket": f.person, "in process": f.Client("")} {
		var (
			opening []api.Topic
			want    api.Change
		)
		for change, err := range c.Events(ctx) {
			must.OK(t, err)
			if change == want {
				break
			}
			if change.ID != "" {
				continue
			}
			if opening = append(opening, change.Topic); len(opening) == 5 {
				want = api.Change{Topic: api.TopicRoom, ID: must.Get(c.CreateRoom(ctx, face))(t).ID}
			}
		}
		if got := fmt.Sprint(opening); got != "[peer room session approval inbox]" {
			t.Errorf("%s: the stream opened with %s", face, got)
		}
	}
}

func TestConnectionsAreKept(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	var dials atomic.Int32
	c := client.Over(func(ctx context.Context) (net.Conn, error) {
		dials.Add(1)
		return f.transport().DialContext(ctx, "", "")
	}, "")
	must.Get(c.CreateRoom(ctx, "r"))(t)
	for range 5 {
		must.Get(c.Post(ctx, "r", api.Post{Text: "hello"}))(t)
		must.Get(c.Read(ctx, "r", api.Read{}))(t)
		wantError(t, errOf(c.Room(ctx, "missing")), api.NotFound)
	}
	if dials.Load() != 1 {
		t.Errorf("one caller dialled %d times", dials.Load())
	}
}

func BenchmarkPostThroughSocket(b *testing.B) {
	for _, posters := range []int{1, 64} {
		b.Run(fmt.Sprint(posters, " posters"), func(b *testing.B) {
			f := start(b, "alder")
			must.Get(f.person.CreateRoom(b.Context(), "r"))(b)
			var (
				sent atomic.Int64
				all  sync.WaitGroup
			)
			b.ReportAllocs()
			b.ResetTimer()
			for range posters {
				all.Go(func() {
					for sent.Add(1) <= int64(b.N) {
						if _, err := f.person.Post(b.Context(), "r", api.Post{Text: "the build is green"}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			all.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "posts/s")
		})
	}
}
