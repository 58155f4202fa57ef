package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/git"
	"dshnode/node/work"
	"dshnode/testnet"
)

const (
	demoRoom       = "release"
	demoRepository = "app"
)

// teamDemo has a person on a laptop watch a lead and its workers, who share a repository on a desk.
type teamDemo struct{ *app }

// demoEnv keeps the user's own Git settings out of the demo.
func demoEnv(dir string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig")}
}

func (teamDemo) prepare(ctx context.Context, dir string) ([]testnet.Spec, error) {
	if err := os.WriteFile(filepath.Join(dir, "gitconfig"), []byte("[user]\nname = demo\nemail = demo@example.com\n"), 0o600); err != nil {
		return nil, err
	}
	for _, command := range []string{"init -b main " + demoRepository, "-C " + demoRepository + " commit --allow-empty -m begin"} {
		if _, err := git.New(dir, demoEnv(dir)).Line(ctx, strings.Fields(command)...); err != nil {
			return nil, err
		}
	}
	return []testnet.Spec{{Name: "laptop"}, {
		Name: "desk", Env: demoEnv(dir), Engines: []engine.Engine{demoEngine(demoEngineA), demoEngine(demoEngineB)},
		Config: "engineSwitch: {defaultEngine: " + demoEngineA + "}",
	}}, nil
}

func (teamDemo) suggestions(*testnet.Node) []text {
	return []text{
		"dshnode room read " + demoRoom,
		"dshnode task list",
		"dshnode session log " + demoLead + " --peer desk",
		"dshnode ps",
	}
}

func (a teamDemo) play(ctx context.Context, laptop, desk *testnet.Node, dir string) error {
	p := teamPerson{app: a.app, laptop: laptop, desk: desk, repository: git.New(filepath.Join(dir, demoRepository), demoEnv(dir))}
	for _, scene := range []func(context.Context) error{p.askTheLead, p.allowWorkers, p.interruptOne, p.allowCommits, p.readTheReport} {
		if err := scene(ctx); err != nil {
			return err
		}
		a.say("")
	}
	return nil
}

// teamPerson sits at the laptop, and does all else from there once the two are paired.
type teamPerson struct {
	*app
	laptop, desk *testnet.Node
	repository   git.Runner
}

func (p teamPerson) askTheLead(ctx context.Context) error {
	const job = "Build the parser, with its docs and tests."
	c := p.laptop.Client
	p.sayTyped(p.desk, "pair --mine")
	p.sayTyped(p.laptop, "pair TICKET --mine")
	if err := p.desk.Pair(ctx, p.laptop, api.GrantWake, api.GrantApprove, api.GrantManage); err != nil {
		return err
	}
	p.sayTyped(p.laptop, "room create "+demoRoom)
	if _, err := c.CreateRoom(ctx, demoRoom); err != nil {
		return err
	}
	p.sayTyped(p.laptop, "session new "+demoLead+" --peer desk --dir '~/"+demoRepository+"' --room "+demoRoom)
	lead, err := c.On(p.desk.ID).NewSession(ctx, api.NewSession{Title: demoLead, Workspace: p.repository.Dir(), Room: demoRoom})
	if err == nil {
		err = awaitMember(ctx, p.laptop, demoRoom, lead.ID)
	}
	if err != nil {
		return err
	}
	p.sayTyped(p.laptop, `send `+demoRoom+` "`+job+`" --to `+demoLead)
	_, err = c.Post(ctx, demoRoom, api.Post{Text: job, Mentions: []string{demoLead}})
	p.say("Scripts stand in for the models. Their tools, their approvals and the repository are real.")
	return err
}

func (p teamPerson) allowWorkers(ctx context.Context) error {
	for _, preset := range []string{demoEngineA, demoEngineB} {
		asked, err := p.awaitApprovals(ctx, api.ActionWorker, 1)
		if err != nil {
			return err
		}
		p.say(textf("The lead asks to start a worker on the engine %s.", preset))
		p.sayTyped(p.laptop, "approval allow "+asked[0].ID+" --always")
		if _, err := p.laptop.Client.AllowAlways(ctx, asked[0].ID); err != nil {
			return err
		}
	}
	p.say("Two answers started three workers. Each has a worktree and a branch, and asks before it commits.")
	p.say("")
	if _, err := p.awaitApprovals(ctx, string(engine.Execute), 3); err != nil {
		return err
	}
	return p.showTeam(ctx, 3)
}

func (p teamPerson) interruptOne(ctx context.Context) error {
	p.sayTyped(p.laptop, "session cancel tests --peer desk")
	if _, err := p.laptop.Client.On(p.desk.ID).CancelSession(ctx, "tests"); err != nil {
		return err
	}
	p.say("The lead hears of that, and offers the task again:")
	return p.showMessages(ctx, func(m api.Message) bool { return m.Automatic == api.AutoNotice }, 3)
}

func (p teamPerson) allowCommits(ctx context.Context) error {
	if err := p.allowCommands(ctx, 3); err != nil {
		return err
	}
	p.say("All three commit at once. Their reports wake the lead, which asks to merge.")
	return p.allowCommands(ctx, 1)
}

func (p teamPerson) readTheReport(ctx context.Context) error {
	if err := p.showMessages(ctx, func(m api.Message) bool { return strings.HasPrefix(m.Text, demoReport) }, 1); err != nil {
		return err
	}
	graph, err := p.repository.Line(ctx, "log", "--graph", "--format=%D")
	if err != nil {
		return err
	}
	p.say("")
	p.say(textf("%s %s", cyan(p.desk.Name+"$"), bold("git log --graph --format=%D")))
	for line := range strings.SplitSeq(graph, "\n") {
		p.say(textf("%s", strings.TrimSpace(line)))
	}
	return nil
}

func (p teamPerson) allowCommands(ctx context.Context, count int) error {
	asked, err := p.awaitApprovals(ctx, string(engine.Execute), count)
	typed := "approval allow"
	for _, q := range asked {
		typed += " " + q.ID
		_, failure := p.laptop.Client.Decide(ctx, q.ID, true)
		err = errors.Join(err, failure)
	}
	p.sayTyped(p.laptop, typed)
	return err
}

func (p teamPerson) awaitApprovals(ctx context.Context, action string, count int) ([]api.Approval, error) {
	return poll(ctx, func() ([]api.Approval, bool, error) {
		open, err := p.laptop.Client.Approvals(ctx)
		open = slices.DeleteFunc(open, func(q api.Approval) bool { return q.Action != action })
		return open, len(open) == count, err
	})
}

// showTeam prints ps once so many sessions wait, and all others rest.
func (p teamPerson) showTeam(ctx context.Context, waiting int) error {
	list, err := poll(ctx, func() ([]api.LiveSession, bool, error) {
		list, err := p.laptop.Client.Overview(ctx)
		count := map[api.LiveState]int{}
		for _, s := range list {
			count[s.State]++
		}
		return list, count[api.LiveWaiting] == waiting && count[api.LiveIdle] == len(list)-waiting, err
	})
	if err == nil && !p.json {
		p.sayTyped(p.laptop, "ps")
		printOverview(p.out, list)
	}
	return err
}

// showMessages prints so many of the room's messages, from the first that is wanted.
func (p teamPerson) showMessages(ctx context.Context, wanted func(api.Message) bool, count int) error {
	list, err := poll(ctx, func() ([]api.Message, bool, error) {
		page, err := p.laptop.Client.Read(ctx, demoRoom, api.Read{})
		if i := slices.IndexFunc(page.Messages, wanted); i >= 0 && i+count <= len(page.Messages) {
			return page.Messages[i : i+count], true, nil
		}
		return nil, false, err
	})
	for _, m := range list {
		p.result(m, func() { p.printMessage(m) })
	}
	return err
}

// poll looks until it finds. What it waits for may change on another node, of which no event tells.
func poll[T any](ctx context.Context, look func() (found T, ok bool, err error)) (T, error) {
	for {
		if found, ok, err := look(); ok || err != nil || !work.Sleep(ctx, 20*time.Millisecond) {
			return found, cmp.Or(err, ctx.Err())
		}
	}
}
