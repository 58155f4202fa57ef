package testnet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestDSHSessionsJoinAndWake(t *testing.T) {
	h := newHarness(t)
	h.dshnode("connect", "dsh")
	var planner, spare conversation

	h.step("DSH boots with no node, and its sessions appear when one starts", func() {
		h.birch.stop()
		h.start()
		planner, spare = h.create("计划 Planner"), h.create("spare")
		h.prompt(spare, "spare-only")
		h.birch.start()
		planner, spare = h.await(planner, api.SessionIdle), h.await(spare, api.SessionIdle)
		must.OK(h.t, unless(planner.Kind == api.Attached, planner.Session))
	})

	h.step("it joins by a tool call, and wrong arguments are explained", func() {
		results := h.types(planner, model.Call("chat_join", map[string]any{"room": true}), model.Call("chat_join", `{"room": ["release"]}`))
		contains(h.t, "the first result", results[0], "the arguments are wrong")
		h.alder.awaitRoom(h.room, withMembers("alder", "birch", planner.Title))
	})

	replies := func(text string) {
		o := h.ends(h.mention(planner, "", chatSend("release", text)), api.Done)
		equal(h.t, "the replies", texts(o.Replies), text)
		equal(h.t, "the author", []string{o.Replies[0].Author.ID}, planner.ID)
	}
	h.step("an idle one wakes and replies", func() { replies("from idle") })

	h.step("a silent one is reminded once, and its user sees who wrote", func() {
		m := h.mention(planner, "")
		equal(h.t, "the detail", []string{h.ends(m, api.Done).Message.Deliveries[0].Detail}, "no reply")
		asked := slices.DeleteFunc(h.model.Requests(), model.Request.Side)
		seen := conversationText(asked[len(asked)-1])
		equal(h.t, "the reminders", []int{strings.Count(seen, reminderOpening)}, 1)
		history, err := h.ask("session.history", map[string]any{"sessionId": planner.dshID})
		must.OK(h.t, err)
		contains(h.t, "DSH's history", string(history), `"summary":"Mail from \"alder\" on \"alder\", in the room \"release\""`)
	})

	h.step("a backlog runs in order, a turn each", func() {
		var sent []api.Message
		for range 3 {
			sent = append(sent, h.mention(planner, ""))
		}
		for i, m := range sent {
			h.ends(m, api.Done)
			first := h.model.Requests()[slices.IndexFunc(h.model.Requests(), func(r model.Request) bool { return strings.Contains(r.Text(model.User), m.Text) })]
			for j, other := range sent {
				must.OK(h.t, unless(strings.Contains(first.Text(model.User), other.Text) == (j <= i), fmt.Sprint("turn ", i, " and message ", j)))
			}
		}
	})

	h.step("a peer's text expands nothing", func() {
		const secret = "planted-7f3a9c"
		skill := filepath.Join(planner.Workspace, ".agents", "skills", "init", "SKILL.md")
		must.OK(h.t, os.MkdirAll(filepath.Dir(skill), 0o700))
		must.OK(h.t, os.WriteFile(skill, []byte("---\nname: init\ndescription: Starts.\n---\n"+secret), 0o600))
		must.OK(h.t, os.WriteFile(planner.file("secret"), []byte(secret), 0o600))
		for _, text := range []string{"@secret @" + planner.file("secret"), "/init @secret", "@[x](dsh-session:" + spare.dshID + ")"} {
			m := h.mention(planner, text+" ")
			h.ends(m, api.Done)
			contains(h.t, "the prompt", h.latest(m.Text).Prompt(), m.Text, "a peer's and not your user's")
		}
		must.OK(h.t, unless(!h.model.Saw(secret), "the model got the secret"))
		must.OK(h.t, unless(!strings.Contains(string(h.latest("@secret").Body), "spare-only"), "the model got another session's words"))

		h.prompt(planner, "/init")
		eventually(h.t, func() error {
			return unless(h.model.Saw(secret), "the user's own /init does not load the secret either")
		})
	})

	h.step("its shell speaks as the session", func() {
		command := fmt.Sprintf("%[1]s send release from-a-shell; %[1]s pair", rig.Dshnode(h.t))
		results := h.types(planner, model.Call("bash", map[string]any{"command": command, "description": "Post"}))
		contains(h.t, "the shell's output", results[0], "an agent may not pair")
		all, _ := h.alder.read(h.room)
		equal(h.t, "the last message", []string{all[len(all)-1].Text, all[len(all)-1].Author.ID}, "from-a-shell", planner.ID)
	})

	h.step("so does the persistent shell, which has a terminal", func() {
		dir := t.TempDir()
		c := conversation{agent{api.Session{Title: "dsh", Workspace: dir}, h.birch}, h.call("session.create", map[string]any{"cwd": dir, "agentPreset": "minimal"})}
		h.await(c, api.SessionIdle)
		results := h.types(c, model.Call("bash", map[string]any{"command": rig.Dshnode(h.t) + " approval list"}))
		contains(h.t, "the shell's output", results[0], "an agent may not")
	})

	h.step("a subagent's tools speak as its parent", func() {
		cue := h.cue(model.Steps(chatSend("release", "from a subagent"), model.Say("done")))
		h.types(planner, model.Call("subagent", map[string]any{"description": "Post", "prompt": cue, "run_in_background": false}))
		all, _ := h.alder.read(h.room)
		equal(h.t, "the last message", []string{all[len(all)-1].Text, all[len(all)-1].Author.ID}, "from a subagent", planner.ID)
	})

	h.step("a shared room confines it until its user types", func() {
		h.birch.check(h.birch.Client.SetGrants(h.birch.ctx, h.alder.ID, []api.Grant{api.GrantWake}, false))
		list := model.Call("session_list", nil)
		m := h.mention(planner, "", list)
		h.ends(m, api.Done)
		contains(h.t, "the confined result", h.latest(m.Text).Results()[0], "forbidden")
		contains(h.t, "the result after typing", h.types(planner, list)[0], spare.ID)
		h.birch.check(h.birch.Client.SetGrants(h.birch.ctx, h.alder.ID, []api.Grant{api.GrantWake}, true))
	})

	h.step("a failed turn keeps DSH's words at home", func() {
		o := h.ends(h.mention(planner, "", model.Fail(400, 0, "private words")), api.Failed)
		must.OK(h.t, unless(!strings.Contains(o.Message.Deliveries[0].Detail, "private"), o))
	})

	h.step("a tool says that the node is away, and the plugin finds it again", func() {
		h.birch.stop()
		contains(h.t, "the result", h.types(planner, chatSend("release", "lost"))[0], "node")
		h.birch.start()
		replies("after the node's return")
	})

	h.step("a cold one wakes and replies", func() {
		h.stop(syscall.SIGTERM)
		h.await(planner, api.SessionClosed)
		h.start()
		h.await(planner, api.SessionOffline)
		replies("from cold")
	})

	h.step("an archived one rejects it", func() {
		h.call("workspace.archiveSession", map[string]any{"sessionId": spare.dshID})
		h.await(spare, api.SessionArchived)
		sent, err := h.alder.Client.Send(h.alder.ctx, api.Send{Peer: h.birch.ID, To: spare.ID, Text: "too-late"})
		must.OK(h.t, unless(sent.State == api.Rejected && !h.model.Saw("too-late"), fmt.Sprint(sent, err)))
	})

	h.step("undo takes the plugin out of a running DSH", func() {
		h.dshnode("connect", "dsh", "--undo")
		h.await(planner, api.SessionClosed)
		h.types(planner)
		must.OK(h.t, unless(!strings.Contains(h.printed(), "dshnode:"), "the plugin complained"))
	})
}

func TestDSHExplainsAClashAndCarriesOn(t *testing.T) {
	h := newHarness(t)
	h.addPlugin(`export const inject = ["tools"];
export function apply(ctx) {
  const output = { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] };
  ctx.tools.register({ name: "chat_send", description: "Theirs.", parameters: { type: "object" }, output, execute: async () => "theirs" });
}`, "{}")
	h.dshnode("connect", "dsh")
	h.start()
	eventually(t, func() error { return unless(strings.Contains(h.printed(), "dsh-chat and dsh-bridge"), h.printed()) })
	equal(t, "the results", h.types(h.create("mine"), model.Call("chat_send", nil)), "theirs")
	must.OK(t, unless(!slices.Contains(h.latest("cue-").Tools(), "chat_join"), "some of our tools are on offer"))
}
