package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/node/api"
)

const (
	// openLimit leaves room for a first start, in which a program may download parts of itself.
	openLimit = 2 * time.Minute
	// cancelGrace is how long a program has to stop its commands and save the conversation.
	cancelGrace = 3 * time.Second
)

// agent is one program with one conversation.
type agent struct {
	driver   driver
	session  engine.Session
	conn     *connection
	server   *openCodeServer // nil for any other program
	kept     kept
	standing string   // instructions that the program takes only in a prompt
	preface  string   // instructions that the next prompt must carry
	notices  []string // for the next turn's transcript
	can      sdk.AgentCapabilities
	opening  opening
	updates  updateRouter
	used     bool // the conversation may have a history

	startMarker startMarker
	toolsLost   atomic.Bool
}

func (d driver) Open(ctx context.Context, s engine.Session) (engine.Agent, error) {
	if err := d.Inspect(ctx, s); err != nil {
		return nil, err
	}
	a := &agent{driver: d}
	if err := a.kept.load(s); err != nil {
		return nil, err
	}
	s.Model = cmp.Or(s.Model, a.kept.Model, d.Model)
	s.Env = d.environment(s.Env)
	if d.prepare != nil {
		added, err := d.prepare(s)
		if err != nil {
			return nil, err
		}
		s.Env = append(s.Env, added...)
	}
	if d.checkMCPStart && len(s.MCP.Command) > 0 {
		var err error
		if a.startMarker, err = newStartMarker(&s.MCP); err != nil {
			return nil, err
		}
	}
	a.session = s

	program := proc.Program{Command: d.Command, Dir: s.Workspace, Env: s.Env}
	if d.arguments != nil {
		program.Command = slices.Concat(d.Command, d.arguments(s))
	}
	if d.servesHTTP {
		var err error
		if a.server, err = newOpenCodeServer(&program); err != nil {
			a.startMarker.finish()
			return nil, err
		}
	}
	p, err := proc.Start(program)
	if err != nil {
		a.startMarker.finish()
		return nil, &engine.Failure{Reason: program.WhyNotStarted(err, "the program for "+d.name, d.install), Err: err}
	}
	a.conn = connect(p, a.request, a.route)

	if err = a.withinOpenLimit(ctx, a.begin); err == nil {
		return a, nil
	}
	defer a.startMarker.finish()
	defer a.conn.close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, a.explain(err)
}

// withinOpenLimit runs a step that opens a conversation. It ends the program if ctx ends or the step takes too long.
func (a *agent) withinOpenLimit(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	stop := context.AfterFunc(ctx, a.conn.process.Stop) // also frees a write that the program never reads
	if err := step(ctx); stop() {
		return err
	}
	return ctx.Err()
}

func (a *agent) Close() error {
	a.conn.close()
	a.startMarker.finish()
	a.kept.Late += a.updates.takeLate()
	return a.kept.saveLate(a.session)
}

func (a *agent) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	if err := ctx.Err(); err != nil {
		return engine.Result{}, err
	}
	if t.Earlier != "" && !a.used { // the turn has acted, so its message must not simply be sent again
		return engine.Result{}, a.driver.failure(nil, "kept nothing of the paused turn, which may have had effects; `dshnode session retry` runs it again")
	}
	if late := a.kept.Late + a.updates.takeLate(); strings.TrimSpace(late) != "" {
		t.Record(api.EntryNotice, "", a.driver.name+" said this outside a turn:")
		t.Record(api.EntryOutput, "", late)
	}
	a.kept.Late = ""
	if err := a.kept.save(a.session); err != nil {
		return engine.Result{}, err
	}
	if len(t.Files) > 0 && a.driver.filesClosed != nil {
		if why := a.driver.filesClosed(a.session); why != "" {
			a.notices = append(a.notices, why)
		}
	}
	for _, notice := range a.notices {
		t.Record(api.EntryNotice, "", notice)
	}
	preface := a.preface
	a.preface, a.notices = "", nil

	if !a.used {
		t = t.Afresh()
	}
	if !a.resumable() {
		t.Heard = func() {} // nothing outlasts the process
	}
	var images []engine.Image
	if a.can.PromptCapabilities.Image {
		images = t.Images()
	}
	o := a.attempt(ctx, t, preface+t.Prompt, images...)
	if o.refusedUnread() && len(images) > 0 { // a program that has kept them is refused again, and then starts over
		t.Record(api.EntryNotice, "", engine.ImagesRefused)
		o, a.used = a.attempt(ctx, t, preface+t.Prompt), true
	}
	if o.refusedUnread() && a.used {
		o = a.startOver(ctx, t, o)
	}
	a.used = true
	heard := o.turn.heard()
	// A refusal carries no words in ACP, so a person's reason follows in a prompt of its own.
	for len(o.turn.explained) > 0 && ctx.Err() == nil && o.err == nil {
		o = a.attempt(ctx, t, "[dshnode] This goes on with the last message.\n"+strings.Join(o.turn.explained, ""))
	}

	if ctx.Err() != nil || o.limit() != nil {
		return engine.Result{}, a.suspend(ctx, o, heard)
	}
	if o.err != nil {
		return engine.Result{}, a.explain(o.err)
	}
	if complaints := a.conn.stderr.Take(); complaints != "" {
		t.Record(api.EntryStderr, "", complaints)
	}
	if err := a.driver.verdict(o.stop, o.turn); err != nil {
		return engine.Result{}, err
	}
	a.kept.Established = true
	if err := a.kept.save(a.session); err != nil {
		return engine.Result{}, err
	}
	if !a.startMarker.finish() || a.toolsLost.Load() {
		return engine.Result{}, a.driver.failure(nil,
			"did not start the node's tools, so the agent can't reply: allow the MCP server %q in its settings, or its administrator's", a.session.MCP.Name)
	}
	return o.turn.answer.Result()
}

func (a *agent) resumable() bool { return a.can.LoadSession || a.can.SessionCapabilities.Resume != nil }

// suspend ends the program after a turn that was cancelled or met a limit, and that the node may have go on.
func (a *agent) suspend(ctx context.Context, o outcome, heard bool) error {
	a.conn.close()
	switch {
	case heard: // perhaps in a conversation that replaces a refused one
		if err := a.kept.save(a.session); err != nil {
			return err
		}
	case o.turn.health.taken && a.kept.Conversation == a.kept.saved.Conversation:
		o.turn.Heard()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return o.limit()
}

func (a *agent) route(n sdk.SessionNotification) {
	if lost := a.driver.toolsLost; lost != nil && lost(n.Update, a.session.MCP.Name) {
		a.toolsLost.Store(true)
	}
	a.updates.route(n)
}

// outcome is how the program answered one prompt.
type outcome struct {
	turn *turn
	stop sdk.StopReason
	err  error
}

// limit returns the usage limit that ended the turn, or nil.
func (o outcome) limit() *engine.Limited {
	if err := cmp.Or(o.err, o.turn.trouble()); o.turn.limit == nil && err != nil {
		return o.turn.driver.limitIn(err)
	}
	return o.turn.limit
}

func (a *agent) attempt(ctx context.Context, t engine.Turn, text string, images ...engine.Image) outcome {
	current := newTurn(ctx, t, a.driver, a.kept.Conversation)
	a.updates.setTurn(current)
	var following sync.WaitGroup
	defer following.Wait()
	if a.server != nil {
		following.Go(func() { a.server.follow(current) })
	}
	began := time.Now()
	response, err := a.prompt(current, text, images)
	var spent api.Tokens
	if a.server != nil {
		a.server.review(current, began)
		spent = a.server.tokens(current, began)
	}
	if !a.driver.answersLast {
		a.updates.awaitQuiet(ctx, a.conn.Done())
	}
	a.updates.setTurn(nil)
	current.end()
	if response.Usage != nil && spent.Total() == 0 {
		spent = tokens(*response.Usage)
	}
	if spent = spent.Plus(a.costOf(current)); spent != (api.Tokens{}) {
		t.Spent(spent)
	}
	if current.health.mustStop { // so the node stopped it
		err = nil
	}
	if current.health.truncated {
		response.StopReason = sdk.StopReasonMaxTokens
	}
	return outcome{current, stopReason(response.StopReason), err}
}

// stopReason forgives another spelling of the protocol's words, such as "endTurn".
func stopReason(given sdk.StopReason) sdk.StopReason {
	bare := strings.NewReplacer("_", "", "-", "").Replace
	for _, known := range []sdk.StopReason{
		sdk.StopReasonEndTurn, sdk.StopReasonCancelled, sdk.StopReasonMaxTokens, sdk.StopReasonMaxTurnRequests, sdk.StopReasonRefusal,
	} {
		if strings.EqualFold(bare(string(given)), bare(string(known))) {
			return known
		}
	}
	return given
}

// prompt waits for the program's answer even after the turn has been stopped, but then only for cancelGrace.
func (a *agent) prompt(t *turn, text string, images []engine.Image) (sdk.PromptResponse, error) {
	id, answered := a.kept.Conversation, make(chan struct{})
	defer close(answered)
	uncancelled := context.WithoutCancel(t.ctx)
	defer context.AfterFunc(t.ctx, func() {
		if t.losesWorkIfCancelled() {
			a.conn.process.Stop()
			return
		}
		defer time.AfterFunc(cancelGrace, a.conn.process.Stop).Stop()
		// If this can't be sent, the program has gone and the request below fails too.
		_ = a.conn.SendNotification(uncancelled, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: id})
		<-answered
	})()
	var blocks []sdk.ContentBlock
	for _, i := range images {
		blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(i.Data), i.MediaType))
	}
	return sdk.SendRequest[sdk.PromptResponse](a.conn.Connection, uncancelled, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: id, Prompt: append(blocks, sdk.TextBlock(text))})
}

// tokens goes by the total, since programs differ on whether cached and thought tokens are part of
// the input and the output or come on top.
func tokens(u sdk.Usage) api.Tokens {
	spent := api.Tokens{Input: u.InputTokens, Output: u.OutputTokens}
	uncounted := max(0, u.TotalTokens-spent.Input-spent.Output)
	for _, cached := range []*int64{u.CachedReadTokens, u.CachedWriteTokens} {
		if cached != nil {
			n := min(*cached, uncounted)
			spent.Input, uncounted = spent.Input+n, uncounted-n
		}
	}
	spent.Output += uncounted
	return spent
}
