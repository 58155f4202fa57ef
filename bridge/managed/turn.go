package managed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/bridge/inbox"
	"dshnode/bridge/prompt"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Why a turn's context ended, if not because the node is stopping.
var (
	errCancelled = errors.New("cancelled")
	errSilent    = errors.New("silent")
)

// turn is a delivery that has been marked as running.
type turn struct {
	wake      api.Wake
	prompt    prompt.Prompt
	replyKey  string // differs between retries
	concludes bool   // its outcome is the answer to a task

	preface string          // what the model reads before the prompt
	goesOn  bool            // it was heard before a pause, so the model reads only that it may go on
	used    api.Tokens      // before a pause
	heard   atomic.Bool     // the model has the prompt, or has acted on it
	forgot  atomic.Bool     // the conversation has lost some of its past
	retold  atomic.Bool     // the prompt went to a new conversation
	limit   *engine.Limited // what stopped it, if a usage limit did
}

// words returns what the model is to read, and what it read before a pause.
func (t *turn) words() (now, earlier string) {
	whole := t.preface + t.prompt.Render()
	if t.goesOn {
		return prompt.GoOn, whole
	}
	return whole, ""
}

// retell returns what a model is to read that has none of the earlier turns.
func (t *turn) retell() string {
	t.retold.Store(true)
	p := t.prompt
	p.TellsBrief = p.Brief.Text != ""
	return t.preface + p.Render()
}

func nodeStopped() inbox.Ending {
	return inbox.Interrupted("the node stopped during the turn")
}

func failed(err error) inbox.Ending {
	end := inbox.Ending{State: api.Failed, Detail: "the engine failed; `dshnode session log` on its node says why", Private: err.Error()}
	if f, ok := errors.AsType[*engine.Failure](err); ok && f.Reason != "" {
		end.Detail = f.Reason
	}
	if limit := limitOf(err); limit != nil {
		end.Detail = reasonFor(limit)
	}
	return end
}

// work does the next thing that a session needs, which is at most one turn. ctx ends when that is
// cancelled, and node only when the node stops.
func (ms *Sessions) work(node, ctx context.Context, id string) {
	var (
		s                 catalog.Session
		leftOver, waiting bool
	)
	err := ms.cfg.Store.View(func(tx *store.Tx) error {
		s, _ = catalog.Load(tx, id)
		leftOver, waiting = catalog.ActivityOf(tx, id).Running != 0, ms.cfg.Inboxes.WhyOnHold(tx, id) == "" && ms.cfg.Inboxes.Ready(tx, id)
		return nil
	})
	switch {
	case err != nil:
		ms.cfg.Log.Error().Err(err).Str("session", id).Msg("could not read a session")
	case leftOver:
		ms.cfg.Writer.Persist(node, func(tx *store.Tx) error {
			ms.cfg.Inboxes.RequestTurn(tx, id)
			return ms.cfg.Inboxes.Finish(tx, id, nodeStopped())
		})
	case s.Archived, s.ID == "":
		ms.closeAgent(id)
	case waiting:
		ms.takeTurn(node, ctx, s)
	}
}

func (ms *Sessions) takeTurn(node, ctx context.Context, s catalog.Session) {
	// The resume comes first and belongs to no message: all that wait share it, and one that is called
	// off meanwhile is simply no longer in the inbox.
	openErr := ms.checkWorkspace(ctx, s)
	agent := ms.scheduler.agent(s.ID)
	if agent == nil && openErr == nil {
		agent, openErr = ms.openAgent(ctx, s)
	}
	var t *turn
	stored := ms.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
		if limit := limitOf(openErr); limit != nil && ctx.Err() == nil {
			ms.pauseFor(tx, s.ID, limit)
			return nil
		}
		if t = ms.begin(ctx, tx, s.ID); t != nil && openErr != nil {
			return ms.cfg.Inboxes.Finish(tx, s.ID, ms.concluding(t, failed(openErr), ""))
		}
		return nil
	})
	if !stored {
		ms.scheduler.request(s.ID)
	}
	if !stored || t == nil || openErr != nil {
		return
	}
	end := ms.runAgent(ctx, agent, t)
	ms.cfg.Writer.Persist(node, func(tx *store.Tx) error { return ms.settle(tx, t, end) })
	ms.cfg.Log.Debug().Str("session", s.ID).Str("message", t.wake.MessageID).Str("state", string(end.State)).Msg("turn ended")
}

// begin marks the session's next delivery as running, if there is one that may still run.
func (ms *Sessions) begin(ctx context.Context, tx *store.Tx, id string) *turn {
	s, _ := catalog.Load(tx, id)
	if s.Archived || ms.cfg.Inboxes.WhyOnHold(tx, id) != "" {
		return nil
	}
	defer func() {
		if inbox.Of(id).Len(tx) > 0 {
			ms.cfg.Inboxes.RequestTurn(tx, id)
		}
	}()
	for ctx.Err() == nil && !tx.Full() && ms.cfg.Inboxes.Ready(tx, id) {
		number, _ := inbox.Of(id).Pop(tx)
		d := inbox.MustLoad(tx, number)
		if why := ms.cfg.Inboxes.WhyDropped(tx, d); why != "" {
			ms.cfg.Inboxes.CallOff(tx, d, api.Dropped, why)
			continue
		}
		ms.cfg.Inboxes.Gather(tx, d)
		t := &turn{prompt: ms.cfg.Inboxes.Prompt(tx, d), replyKey: fmt.Sprintf("reply/%s/%d/%d", d.Wake.MessageID, number, d.Rev)}
		t.wake, t.prompt.Posts = t.prompt.Wake, !ms.cfg.KeepAnswers && s.Engine != engine.Exec
		t.concludes = s.Engine == engine.Exec && prompt.Assigns(t.wake)
		t.goesOn, t.used = d.Suspension != nil && d.Suspension.Heard, catalog.ActivityOf(tx, id).TurnUsage
		if d.Interrupts {
			t.preface = prompt.Interrupting
		}
		if ms.noteOrigin(tx, s, d); t.prompt.Shared && len(ms.Confiners(tx, id)) == 0 {
			t.prompt.SharesWith = catalog.Checkouts{}.SharedWith(tx, s)
		}
		d.OnHold, d.NotFirst = "", ""
		ms.cfg.Inboxes.Start(tx, d)
		ms.cfg.Inboxes.Set(tx, d, api.Running, "")
		return t
	}
	return nil
}

// runAgent has the agent take the turn.
func (ms *Sessions) runAgent(ctx context.Context, agent engine.Agent, t *turn) inbox.Ending {
	id := t.wake.Session
	stopConfining, err := ms.confineFiles(ctx, t.wake)
	if err != nil {
		return ms.concluding(t, failed(err), "")
	}
	m := newMonitor(ms, id, t.used)
	over := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() { m.watch(over) })
	permits := newPermissions(ctx, ms, t.wake, m)
	ms.prompts.Store(id, permits)
	defer ms.prompts.Delete(id)
	words, earlier := t.words()
	retell := t.retell
	if t.goesOn { // the turn has acted, so its message must not be sent again
		retell = func() string { t.forgot.Store(true); return words }
	}
	result, err := agent.Run(ctx, engine.Turn{
		Forgot: func() { t.forgot.Store(true) }, Retell: retell,
		Wake: t.wake, Files: t.prompt.Files, Prompt: words, Earlier: earlier, Reason: permits.reason, Spent: m.spend,
		Heard: func() { t.heard.Store(true) },
		Ask: func(ctx context.Context, p engine.Permission) bool {
			t.heard.Store(true)
			ms.stopIfSpent(ctx, m)
			return permits.ask(ctx, p)
		},
		Record: func(kind api.EntryKind, name, text string) {
			t.heard.CompareAndSwap(false, kind == api.EntryTool)
			m.record(kind, name, text)
			if kind == api.EntryTool || kind == api.EntryResult {
				ms.stopIfSpent(ctx, m)
			}
		},
	})
	stopConfining()
	// A program that is told to stop may exit as if all were well, so the cause outranks the result.
	cause := context.Cause(ctx)
	permits.close()
	close(over)
	wg.Wait()
	if err != nil || cause != nil {
		ms.closeAgent(id)
	}
	var end inbox.Ending
	switch {
	case errors.Is(cause, errCancelled):
		end = inbox.Ending{State: api.Interrupted} // its delivery's Halt says why
	case errors.Is(cause, errSilent):
		end = inbox.Ending{State: api.Failed, Detail: "stopped after " + span(ms.cfg.SilenceTimeout) + " of silence"}
	case errors.Is(cause, errFilesAstray):
		end = failed(cause)
	case cause != nil:
		end = nodeStopped()
	case err != nil && !ms.endedOnHeldReport(t, err):
		end, t.limit = failed(err), limitOf(err)
	case t.concludes:
		end = inbox.Ending{State: api.Done}
	case result.Reply != "":
		end = ms.reply(ctx, t, result.Reply)
	default:
		end = ms.answer(ctx, t, result.Answer)
	}
	end = ms.concluding(t, end, result.Reply)
	end.Output, end.Usage = m.unsaved(), m.spent()
	return end
}

// openAgent starts or resumes a session's agent.
func (ms *Sessions) openAgent(ctx context.Context, s catalog.Session) (engine.Agent, error) {
	// Gemini lists its folders for its model as it starts, and no turn has been chosen yet.
	if err := ms.cfg.Copies.Show(s.ID, copies.None); err != nil {
		return nil, filesAstray(err)
	}
	agent, err := ms.cfg.Engines.open(ctx, s, ms.cfg.SilenceTimeout)
	if err != nil {
		return nil, err
	}
	ms.scheduler.setAgent(s.ID, agent)
	ms.cfg.Store.Notify(api.TopicSession, s.ID)
	return agent, nil
}

// closeAgent closes a session's agent, if it has one. The next message resumes it.
func (ms *Sessions) closeAgent(id string) {
	agent := ms.scheduler.agent(id)
	if agent == nil {
		return
	}
	if err := agent.Close(); err != nil {
		ms.cfg.Log.Warn().Err(err).Str("session", id).Msg("could not close an agent")
	}
	ms.scheduler.setAgent(id, nil)
	ms.cfg.Store.Notify(api.TopicSession, id)
}
