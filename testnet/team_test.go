package testnet_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// teamScript is what the lead's model and its workers' say. git is the path of that program.
func teamScript(git string) model.Script {
	var (
		part    = regexp.MustCompile(`Write the (\w+)\.`)
		task    = regexp.MustCompile(`"task": ?"(m_\w+)"`)
		done    = regexp.MustCompile(`Committed the \w+\.`)
		branch  = regexp.MustCompile(`"branch":"([^"]+)"`)
		silence = model.Say(api.Silence)
	)
	start := func(title, preset string) model.Step {
		return model.Call("session_new", map[string]any{"title": title, "preset": preset, "room": "release", "task": "Write the " + title + "."})
	}
	step := func(action string, more ...string) model.Step {
		arguments := map[string]any{"room": "release", "action": action}
		for pair := range slices.Chunk(more, 2) {
			arguments[pair[0]] = pair[1]
		}
		return model.Call("chat_task", arguments)
	}
	distinct := func(pattern *regexp.Regexp, text string) (found []string) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			found = append(found, match[len(match)-1])
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	return func(r model.Request) model.Step {
		steps := []model.Step{silence}
		switch prompt := r.Prompt(); {
		case r.Side():
		case strings.Contains(prompt, "has stalled"):
			steps = []model.Step{step("cancel", "task", distinct(task, prompt)[0]), step("offer", "to", "tests", "text", "Write the tests."), silence}
		case done.MatchString(prompt) && len(distinct(done, r.Text(model.User))) == 3:
			merge := git + " merge --no-edit " + strings.Join(distinct(branch, strings.ReplaceAll(string(r.Body), `\"`, `"`)), " ")
			steps = []model.Step{model.Shell(merge), model.Say("All three are merged.")}
		case done.MatchString(prompt):
		case part.MatchString(prompt):
			name := distinct(part, prompt)[0]
			steps = []model.Step{
				model.Shell("echo " + name + " >" + name + ".txt && " + git + " add . && " + git + " commit -m " + name),
				step("done", "task", distinct(task, prompt)[0], "text", "Committed the "+name+"."), silence,
			}
		default:
			steps = []model.Step{start("parser", rig.Codex), start("docs", rig.Codex), start("tests", rig.ClaudeCode), silence}
		}
		return model.Steps(steps...)(r)
	}
}

func TestARealLeadRunsThreeWorkersOnTwoEngines(t *testing.T) {
	t.Parallel()
	repo, git := newCheckout(t), must.Get(exec.LookPath("git"))(t)
	env := rig.Env(t, model.Start(t, teamScript(git)).URL, rig.ClaudeCode, rig.Codex)
	spec := testnet.Spec{Name: "desk", Env: env, Executable: rig.Dshnode(t)}
	for _, s := range shippedEngines() {
		spec.Engines = append(spec.Engines, s.Engine)
	}

	hosts := cluster(t, testnet.Spec{Name: "laptop"}, spec)
	laptop, desk := hosts[0], hosts[1]
	laptop.pairWith(desk, api.GrantWake, api.GrantApprove, api.GrantManage)
	room, remote := laptop.newRoom("release"), laptop.Client.On(desk.ID)
	lead := must.Get(remote.NewSession(laptop.ctx, api.NewSession{Title: "lead", Workspace: repo.dir, Preset: rig.ClaudeCode, Room: room}))(t)
	laptop.awaitRoom(room, withMembers("laptop", "desk", "lead"))
	asked := laptop.post(room, "Build it.", lead.ID)

	// blocked waits until ps, on the laptop, shows each of these sessions behind a new approval to do what.
	seen := map[string]bool{}
	blocked := func(what string, titles ...string) (approvals []string) {
		t.Helper()
		for _, title := range titles {
			eventually(t, func() error {
				list := must.Get(laptop.Client.Overview(laptop.ctx))(t)
				i := slices.IndexFunc(list, func(s api.LiveSession) bool {
					return s.Title == title && s.Node == "desk" && s.State == api.LiveWaiting && strings.Contains(s.WaitingFor, what) && s.Approval != "" && !seen[s.Approval]
				})
				if i >= 0 {
					approvals, seen[list[i].Approval] = append(approvals, list[i].Approval), true
				}
				return unless(i >= 0, list)
			})
		}
		return approvals
	}
	allow := func(id string, with func(string) (api.Approval, error)) {
		t.Helper()
		eventually(t, func() error { _, err := with(id); return err }) // ps may have it before the list of approvals does
	}
	once := func(id string) (api.Approval, error) { return laptop.Client.Decide(laptop.ctx, id, true) }
	for range 2 {
		allow(blocked("worker", "lead")[0], func(id string) (api.Approval, error) { return laptop.Client.AllowAlways(laptop.ctx, id) })
	}
	commits := blocked("command", "parser", "docs", "tests")[:2]
	laptop.check(remote.CancelSession(laptop.ctx, "tests"))
	for _, id := range append(commits, blocked("command", "tests")...) {
		allow(id, once)
	}
	allow(blocked("command", "lead")[0], once)

	replies := laptop.wait(room, asked).Replies
	report := replies[len(replies)-1]
	equal(t, "the report", []string{report.Author.ID, report.Text}, lead.ID, "All three are merged.")
	for _, part := range []string{"parser", "docs", "tests"} {
		equal(t, "the files on a worker's branch", strings.Fields(repo.git("ls-tree", "--name-only", "dshnode/"+part)), part+".txt")
	}
	equal(t, "the files on the lead's branch", strings.Fields(repo.git("ls-tree", "--name-only", "main")), "docs.txt", "parser.txt", "tests.txt")
	for _, s := range must.Get(laptop.Client.Overview(laptop.ctx))(t) {
		must.OK(t, unless(s.Usage.Total() > 0 && len(s.SharesWith) == 0 && (s.ID == lead.ID || s.StartedBy == lead.ID), s))
	}
}
