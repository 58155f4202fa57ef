package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func firstFileText(t *testing.T, of any) string {
	t.Helper()
	path, _ := of.(object)["files"].([]any)[0].(object)["path"].(string)
	return string(must.Get(os.ReadFile(path))(t))
}

func TestFilesGoOutByPathAndComeBackAsLocalCopies(t *testing.T) {
	a := newAgent(t)
	workspace := must.Get(a.person.Session(t.Context(), "me"))(t).Workspace
	must.OK(t, os.WriteFile(filepath.Join(workspace, "ci.log"), []byte("the cause"), 0o600))
	a.call("chat_create", object{"name": "r"})
	a.expect(a.call("chat_send", object{"room": "r", "files": "ci.log"})["files"], "name:ci.log size:9")
	a.expect(firstFileText(t, a.call("chat_read", object{"room": "r"})["messages"].([]any)[0]), "the cause")

	id := a.call("chat_task", object{"room": "r", "action": "offer", "to": "alder", "files": []string{"ci.log"}})["id"].(string)
	u := must.Get(a.person.Upload(t.Context(), "fix", -1, strings.NewReader("the cure")))(t)
	must.Get(a.person.Step(t.Context(), "r", api.TaskRequest{Action: api.Finish, Task: id, Attach: api.Attach{Uploads: []api.Upload{u}}}))(t)
	task := a.call("chat_task", object{"room": "r", "action": "show", "task": id})
	a.expect(firstFileText(t, task), "the cause")
	a.expect(firstFileText(t, task["history"].([]any)[1]), "the cure")

	a.expect(a.call("session_send", object{"to": "other", "files": []string{"ci.log"}})["delivered"], "true")
	a.expect(a.call("session_messages", object{})["messages"], "name:ci.log")
	for tool, args := range map[string]object{
		"chat_send":    {"room": "r", "changes": true},
		"session_send": {"to": "other", "changes": true},
		"chat_task":    {"room": "r", "action": "offer", "to": "alder", "changes": true},
	} {
		text, _ := a.raw(tool, args)
		a.expect(text, "git")
	}
}

func TestAPageFetchesLittleAndSaysHowToGetTheRest(t *testing.T) {
	a := newAgent(t)
	a.call("chat_create", object{"name": "r"})
	post := func(count int, text string) {
		var with api.Attach
		for i := range count {
			with.Uploads = append(with.Uploads, must.Get(a.person.Upload(t.Context(), fmt.Sprintf("%0200d", i), -1, strings.NewReader(text)))(t))
		}
		must.Get(a.person.Post(t.Context(), "r", api.Post{Attach: with}))(t)
	}
	post(1, strings.Repeat("x", 17<<20))
	post(80, "small")
	page := a.call("chat_read", object{"room": "r"})["messages"].([]any)
	large, many := page[0].(object), page[1].(object)
	if strings.Contains(fmt.Sprint(large), "path:") || many["moreFiles"] == nil {
		t.Fatal(page)
	}
	a.expect(len(firstFileText(t, a.call("chat_read", large["chatReadForFiles"]))), fmt.Sprint(17<<20))
	listed := 0
	for next := many["chatReadForFiles"]; next != nil; {
		result := a.call("chat_read", next)
		listed, next = listed+len(result["files"].([]any)), result["next"]
	}
	a.expect(listed, "80")
}

func TestADirectSendCanBeRepeatedUnderItsKey(t *testing.T) {
	a := newAgent(t)
	send := object{"to": "other", "text": "once", "key": "k"}
	a.expect(a.call("session_send", send)["messageId"], a.call("session_send", send)["messageId"].(string))
	text, _ := a.raw("session_send", object{"to": "other", "text": "other words", "key": "k"})
	a.expect(text, "already used")
}
