package claudecode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"dshnode/engine"
	"dshnode/node/api"
)

// interruptGrace is how long Claude Code has to end its commands and save the conversation.
const interruptGrace = 3 * time.Second

// turn is one prompt's progress. Only Run's goroutine changes it.
type turn struct {
	engine.Turn
	agent   *agent
	program *program
	id      string
	images  []engine.Image

	senders      sync.WaitGroup                // Run never writes itself, so a full pipe can't stop its reading
	asking       map[string]context.CancelFunc // by request
	calls        map[string]string             // the tool's name, by call
	lenders      map[string]bool               // the calls of skills whose allowed-tools may be in force
	model        string
	end          string // the last entry that the model added to the conversation
	words        finalWords
	allowance    allowance
	outOfRetries bool // the current request has had its last
	taken        bool // Claude Code has added the prompt to the conversation
	answered     bool // the model has said something
	acted        bool // it has called a tool
	refusal      refusal
	apiError     string     // the kind of the last one
	spent        api.Tokens // so far
	responded    api.Tokens // the part of spent that is the current response's
}

func (a *agent) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	if err := ctx.Err(); err != nil {
		return engine.Result{}, err
	}
	if a.program == nil || !a.program.running() { // a death while idle must not cost a message
		a.stop()
		if err := a.launch(ctx); err != nil {
			return engine.Result{}, err
		}
	}
	if a.conversation.Lost {
		t.Record(api.EntryNotice, "", "Claude Code no longer has this session's conversation, so a new one starts here.")
		t, a.conversation.Lost = t.Afresh(), false
		if err := a.save(); err != nil {
			return engine.Result{}, err
		}
	}
	before := a.conversation
	run, err := a.attempt(ctx, t)
	switch {
	case run.refusal == byServer && !run.acted && len(run.images) > 0:
		return a.withoutImages(ctx, t, before)
	case run.refusal != notRefused:
		return a.recover(ctx, run, before, err)
	case run.taken && !a.conversation.Refused: // or else the next launch leaves it out
		t.Heard()
	}
	return run.result(err)
}

func (t *turn) result(err error) (engine.Result, error) {
	if err != nil {
		return engine.Result{}, err
	}
	return t.words.Result()
}

// attempt gives the running program a prompt, and stops the program unless the turn ends well.
func (a *agent) attempt(ctx context.Context, t engine.Turn) (*turn, error) {
	run := &turn{
		Turn: t, agent: a, program: a.program, id: uuid.NewString(), images: t.Images(),
		asking: map[string]context.CancelFunc{}, calls: map[string]string{}, lenders: map[string]bool{},
	}
	defer run.senders.Wait()
	run.senders.Go(func() { run.program.send(prompt(run.id, t.Prompt, run.images)) })
	err := run.follow(ctx)
	for _, withdraw := range run.asking {
		withdraw()
	}
	if err == nil && run.end != "" {
		ends := a.conversation.Ends
		a.conversation.Ends = append(slices.Clone(ends[max(0, len(ends)-1):]), run.end)
		err = a.save()
	}
	if err != nil {
		a.stop()
	}
	if text := run.program.stderr.Take(); text != "" {
		t.Record(api.EntryStderr, "", text)
	}
	return run, err
}

// follow handles events until the turn has ended, or has had its time to.
func (t *turn) follow(ctx context.Context) error {
	cancelled := ctx.Done()
	var late <-chan time.Time
	for {
		select {
		case <-cancelled:
			cancelled, late = nil, time.After(interruptGrace)
			t.senders.Go(func() { t.program.send(request("interrupt")) })
		case <-late:
			return ctx.Err()
		case e, ok := <-t.program.events:
			var ended bool
			var err error
			if ok {
				ended, err = t.handle(ctx, e)
			} else {
				err = t.program.failure
			}
			switch {
			case !ended && err == nil:
			case ctx.Err() != nil:
				return ctx.Err()
			default:
				return err
			}
		}
	}
}

func (t *turn) handle(ctx context.Context, e event) (ended bool, err error) {
	if e.Type != "keep_alive" {
		t.Record("", "", "")
	}
	t.words.see(e)
	switch e.Type {
	case "rate_limit_event":
		t.allowance = e.Allowance
	case "system":
		return false, t.system(e)
	case "stream_event":
		t.count(e)
	case "assistant":
		return false, t.assistant(e)
	case "user":
		t.taken = t.taken || e.Entry == t.id
		for _, b := range e.Message.Content {
			if b.Type == "tool_result" {
				t.Record(api.EntryResult, t.calls[b.Call], b.Content.text())
				delete(t.calls, b.Call)
			}
		}
	case "control_request":
		t.answer(ctx, e)
	case "control_cancel_request":
		if withdraw := t.asking[e.RequestID]; withdraw != nil {
			withdraw()
		}
	case "result":
		t.spend(e.cost())
		// Claude Code also ends turns of its own, as when a resume finds an unfinished task.
		if kind := e.Origin.Kind; kind != "" && kind != "human" && !slices.Contains(e.Prompts, t.id) {
			return false, nil
		}
		t.spend(excess(e.total(), t.spent))
		return true, t.outcome(e)
	}
	return false, nil
}

// outcome judges a result. Claude Code calls any ending that it doesn't know a success.
func (t *turn) outcome(e event) error {
	if e.IsError || e.Subtype != "success" {
		if limit := t.limit(e); limit != nil {
			return limit
		}
		if t.refusal = refusalOf(t.apiError, e); t.refusal == notRefused && len(t.images) > 0 && imageWords.MatchString(e.Result) {
			t.refusal = byServer
		}
		said := cmp.Or(e.Result, strings.Join(e.Errors, "\n"), e.Subtype)
		return &engine.Failure{Reason: t.agent.reason(t.apiError, e), Err: errors.New(said)}
	}
	finished := e.Stop == nil || slices.Contains([]string{`"end_turn"`, `"stop_sequence"`}, string(e.Stop))
	if !finished || !slices.Contains([]string{"", "completed", "stop_hook_prevented"}, e.Ending) {
		return &engine.Failure{
			Reason: "Claude Code's turn ended before its model had finished: its server cut the answer short, or a hook stopped it",
			Err:    fmt.Errorf("stop reason %s, terminal reason %q: %s", e.Stop, e.Ending, e.Result),
		}
	}
	return nil
}

func (t *turn) system(e event) error {
	switch e.Subtype {
	case "init":
		t.model = e.Model
		return checkTools(t.agent.session.MCP, e)
	case "api_retry":
		// One retry lets Claude Code refresh a sign-in. More only delay the news of a bad key.
		if e.Error == "authentication_failed" && e.Attempt > 1 {
			return &engine.Failure{Reason: t.agent.reason(e.Error, e), Err: fmt.Errorf("HTTP %d", e.RetryStatus)}
		}
		if err := longRetry(e); err != nil {
			return err
		}
		t.outOfRetries = e.Attempt >= e.MaxRetries
		t.Record(api.EntryNotice, "", fmt.Sprintf("The model request failed (%s). Retry %d of %d.", e.Error, e.Attempt, e.MaxRetries))
	case "model_fallback":
		t.model = e.Fallback
		t.Record(api.EntryNotice, "", "Claude Code fell back to the model "+e.Fallback+".")
	case "compact_boundary":
		t.NoteForgetting()
		t.Record(api.EntryNotice, "", "Claude Code summarised the conversation to fit the model's context.")
	}
	return nil
}

func (t *turn) assistant(e event) error {
	if t.apiError = e.Error; e.Error != "" { // Claude Code's own words, which the result repeats
		return nil
	}
	t.outOfRetries = false
	for _, b := range e.Message.Content {
		switch {
		case b.Type == "text" && b.Text != "":
			t.Record(api.EntryOutput, "", b.Text)
		case b.Type == "thinking" && b.Thinking != "":
			t.Record(api.EntryThought, "", b.Thinking)
		case b.Type == "tool_use":
			t.calls[b.ID], t.acted = b.Name, true
			t.Record(api.EntryTool, b.Name, string(b.Input))
		}
	}
	if e.Parent == "" {
		t.end = e.Entry
	}
	// A model is kept only once it has answered, so that a mistyped default doesn't stick. So is a
	// conversation that replaces a refused one.
	if c := &t.agent.conversation; !t.answered {
		t.answered, c.Model, c.Refused = true, cmp.Or(c.Model, t.model), false
		if err := t.agent.save(); err != nil {
			return err
		}
		t.Heard()
	}
	return nil
}

// count reports tokens as they stream, since a turn that crashes has no result to give its total.
// A response's figures are running totals.
func (t *turn) count(e event) {
	used := e.Stream.Usage
	if e.Stream.Type == "message_start" {
		used, t.responded = e.Stream.Message.Usage, api.Tokens{}
	}
	more := excess(used.tokens(), t.responded)
	t.responded = t.responded.Plus(more)
	t.spend(more)
}

func (t *turn) spend(more api.Tokens) {
	if more != (api.Tokens{}) {
		t.spent = t.spent.Plus(more)
		t.Spent(more)
	}
}

func excess(total, counted api.Tokens) api.Tokens {
	return api.Tokens{Input: max(0, total.Input-counted.Input), Output: max(0, total.Output-counted.Output)}
}
