package mcp_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/v1"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/mcp"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// agent is a session on a real node, calling its tools through a real MCP client.
type agent struct {
	t      *testing.T
	person *client.Client
	mcp    *sdk.ClientSession
}

type object = map[string]any

func newAgent(t *testing.T) agent {
	t.Helper()
	net := must.Get(testnet.Start(t.Context(), testnet.Options{Dir: t.TempDir()}, testnet.Named("alder")...))(t)
	t.Cleanup(func() { _ = net.Close() })
	person := net.Nodes[0].Client
	must.Get(person.NewSession(t.Context(), api.NewSession{Title: "other", Workspace: t.TempDir(), Command: []string{"true"}}))(t)
	must.Get(person.NewSession(t.Context(), api.NewSession{
		Title: "me", Workspace: t.TempDir(), Command: []string{"sh", "-c", `printf %s "$DSHNODE_TOKEN"`},
	}))(t)
	must.Get(person.Send(t.Context(), api.Send{To: "me", Text: "show your token"}))(t)
	token := ""
	for after := uint64(0); token == ""; {
		page := must.Get(person.Transcript(t.Context(), "me", after, 1e10))(t)
		for _, e := range page.Entries {
			if e.Kind == api.EntryOutput {
				token = e.Text
			}
		}
		after = page.Cursor
	}

	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	c, served := client.New(net.Nodes[0].Home, token), make(chan error)
	go func() { served <- mcp.Serve(context.Background(), c, "test", serverIn, serverOut) }()
	session := must.Get(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil))(t)
	t.Cleanup(func() {
		_ = session.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
		c.Close()
	})
	return agent{t, person, session}
}

func (a agent) raw(tool string, args any) (string, bool) {
	a.t.Helper()
	result := must.Get(a.mcp.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: args}))(a.t)
	text := result.Content[0].(*sdk.TextContent).Text
	if len(text) > 32<<10 {
		a.t.Fatalf("%s returned %d bytes", tool, len(text))
	}
	return text, result.IsError
}

func (a agent) call(tool string, args any) (result object) {
	a.t.Helper()
	text, failed := a.raw(tool, args)
	if failed {
		a.t.Fatalf("%s: %s", tool, text)
	}
	if err := json.Unmarshal([]byte(text), &result); err != nil {
		a.t.Fatal(err)
	}
	return result
}

func (a agent) expect(got any, want string) {
	a.t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		a.t.Fatalf("got %v, want %s in it", got, want)
	}
}

func TestTheDefinitionsAreSmallAndPortable(t *testing.T) {
	a := newAgent(t)
	listed := string(must.Get(json.Marshal(must.Get(a.mcp.ListTools(t.Context(), nil))(t).Tools))(t))
	if len(listed) >= 6500 || strings.Contains(listed, `"null"`) {
		t.Fatalf("%d bytes: %s", len(listed), listed)
	}
}

func TestOnlyTheToolsThatReadSaySo(t *testing.T) {
	a := newAgent(t)
	var reading, destructive []string
	for _, tool := range must.Get(a.mcp.ListTools(t.Context(), nil))(t).Tools {
		if tool.Annotations.ReadOnlyHint {
			reading = append(reading, tool.Name)
		}
		if *tool.Annotations.DestructiveHint {
			destructive = append(destructive, tool.Name)
		}
	}
	a.expect(fmt.Sprint(reading, destructive), "[chat_read session_list session_messages] [chat_task session_stop]")
}

func TestArgumentsAsClientsEncodeThem(t *testing.T) {
	a := newAgent(t)
	a.call("chat_create", `{"name": "2027"}`)
	a.call("chat_invite", object{"room": 2027, "session_id": "other", "peer": ""})
	for _, mentions := range []string{"other", `["other"]`} {
		a.expect(a.call("chat_send", object{"room": "2027", "text": mentions, "mentions": mentions, "replyTo": ""}), "delivered:1")
	}
	a.expect(a.call("chat_read", object{"room": "2027", "after": "0", "before": "null"})["messages"], `text:["other"]`)
	a.expect(a.call("session_send", object{"arguments": object{"to": "other", "text": "x", "mode": "Name"}}), "delivered:true")
	a.expect(len(a.call("session_messages", object{"limit": "1"})["messages"].([]any)), "1")
}

func TestAnAgentMakesARoomAndWakesAnother(t *testing.T) {
	a := newAgent(t)
	a.expect(a.call("chat_create", object{"name": "release"})["members"], "alias:me")
	a.expect(a.call("session_list", nil)["sessions"], "title:other")
	a.expect(a.call("chat_invite", object{"room": "Release", "sessionId": "other", "peer": nil}), "state:active")
	a.expect(a.call("chat_send", object{"room": "release", "text": "<go>", "mentions": []string{"@other"}}), "delivered:1")
	a.expect(must.Get(a.person.Read(t.Context(), "release", api.Read{}))(t).Messages[0].Author.Alias, "me")

	must.Get(a.person.CreateRoom(t.Context(), "ops"))(t)
	a.expect(a.call("chat_join", object{"room": "ops", "alias": "helper"}), "you:helper")
	a.expect(a.call("chat_read", nil)["rooms"], "name:ops")

	a.expect(a.call("session_send", object{"to": "OTHER", "text": "psst", "mode": "name"}), "delivered:true")
	a.expect(a.call("session_send", object{"to": "other", "text": strings.Repeat("\x01", api.MaxText)}), "delivered:true")
	log := a.call("session_messages", nil)["messages"]
	a.expect(log, "text:psst to:")
	a.expect(log, "textIsStartOfBytes:262144")
}

func TestErrorsSayHowToRecover(t *testing.T) {
	a := newAgent(t)
	a.call("chat_create", object{"name": "r"})
	must.Get(a.person.CreateRoom(t.Context(), "private"))(t)
	for _, c := range []struct {
		tool string
		args object
		want string
	}{
		{"chat_send", object{"text": "x"}, "chat_send takes: changes, files, mentions, now, replyTo, room, text"},
		{"chat_send", object{"room": "r"}, "the text is empty"},
		{"chat_send", object{"room": "r", "text": "x", "as": "alder"}, "nothing was done"},
		{"chat_send", object{"room": "r", "text": "x", "mentions": object{"name": "other"}}, "mentions must be an array"},
		{"chat_send", object{"room": "r", "text": "x", "mentions": []string{"nobody"}}, "chat_read lists"},
		{"chat_read", object{"room": "private"}, "must join first"},
		{"chat_read", object{"room": "r", "after": -1}, "nothing was done"},
		{"session_messages", object{"limit": 101}, "from 1 to 100"},
	} {
		text, failed := a.raw(c.tool, c.args)
		a.expect(failed, "true")
		a.expect(text, c.want)
	}
	a.expect(len(must.Get(a.person.Read(t.Context(), "r", api.Read{}))(t).Messages), "0")
}

func TestHistoryIsPagedEvenWithinAMessage(t *testing.T) {
	a := newAgent(t)
	a.call("chat_create", object{"name": "r"})
	var want []string
	for i := range 60 {
		text := fmt.Sprint(i, strings.Repeat("x", 900))
		if i == 30 || i == 59 {
			text = strings.Repeat("长\"\x01😀", 9000)
		}
		want = append(want, text)
		must.Get(a.person.Post(t.Context(), "r", api.Post{Text: text}))(t)
	}
	walk := func(args any, link string) (texts map[float64]string) {
		texts = map[float64]string{}
		for args != nil {
			page := a.call("chat_read", args)
			for _, m := range page["messages"].([]any) {
				texts[m.(object)["seq"].(float64)] += m.(object)["text"].(string)
			}
			args = page[link]
		}
		return texts
	}
	forward := walk(object{"room": "r", "after": 0}, "next")
	for i, m := range must.Get(a.person.Read(t.Context(), "r", api.Read{Limit: 100}))(t).Messages {
		if forward[float64(m.Seq)] != want[i] {
			t.Fatalf("message %d came out with %d of its %d bytes", i, len(forward[float64(m.Seq)]), len(want[i]))
		}
	}
	if back := walk(object{"room": "r"}, "older"); len(back) != len(want) {
		t.Fatalf("going back gave %d messages", len(back))
	}
}
