package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/usertext"
)

// The events on which Claude Code starts our hooks.
const (
	eventStart  = "SessionStart"
	eventPrompt = "UserPromptSubmit" // also for a wake
	eventStop   = "Stop"
)

const (
	// minHookLife is the least time before a hook wakes. Claude Code takes nine quick wakes in a row for a loop, and drops the last.
	minHookLife = 3 * time.Second
	// hookBytes is below the 100,000 characters beyond which Claude Code cuts out the middle of a hook's output.
	hookBytes = 96_000
	tooLong   = "[dshnode] That message was long, and Claude Code may have cut out its middle. " +
		"chat_read gives the whole of a room's message, and your user can see any with `dshnode session log`."
	// bylineMark starts the first line of a wake, by which the hook of its prompt knows what to show.
	bylineMark = "[dshnode] Your user is shown: "
	// stopGrace is how long the hook of a Stop may take to start. A turn that is idle for longer without one has had none.
	stopGrace = 3 * time.Second
	// nodePatience bounds the hook that the user waits for.
	nodePatience = 5 * time.Second
	longestRetry = 2 * time.Second
)

// Hook is one run of a hook of an interactive Claude Code.
type Hook struct {
	node    *client.Client
	home    string
	program client.Process
	started time.Time
	event   struct {
		Name         string `json:"hook_event_name"`
		Conversation string `json:"session_id"`
		Source       string `json:"source"` // of a start: startup, resume, clear or compact
		Prompt       string `json:"prompt"`
	}
}

// ReadHook reads the event that Claude Code gives a hook. It returns nil in a headless Claude Code,
// which shares the user's settings and would wait for the hook before it began.
func ReadHook(node *client.Client, home string, stdin io.Reader) (*Hook, error) {
	if os.Getenv("CLAUDE_CODE_ENTRYPOINT") != "cli" || os.Getenv("CLAUDE_CODE_SESSION_ATTENDED") == "0" {
		return nil, nil
	}
	h := &Hook{node: node, home: home, program: client.Program(), started: time.Now()}
	if err := json.NewDecoder(stdin).Decode(&h.event); err != nil || h.event.Conversation == "" {
		return nil, api.Errorf(api.Invalid, "stdin holds no hook event with a session_id; only Claude Code runs this command")
	}
	return h, nil
}

func (h *Hook) attachRequest(state api.SessionState) api.AttachRequest {
	return api.AttachRequest{
		Program: api.ClaudeCode, Conversation: h.event.Conversation, Process: h.program.ID(),
		// Any later event of an unknown conversation follows a /clear that the node missed.
		Continues: h.event.Name != eventStart || h.event.Source == "clear" || h.event.Source == "compact",
		Workspace: os.Getenv("CLAUDE_PROJECT_DIR"), State: state, ReportsTyping: true,
	}
}

// Typed tells the node if the prompt is the user's. Claude Code submits a wake as a prompt too, and
// wraps that, like whatever else it submits for others, in a tag.
func (h *Hook) Typed(ctx context.Context) error {
	if strings.HasPrefix(strings.TrimSpace(h.event.Prompt), "<") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	attached, err := h.node.Attach(ctx, h.attachRequest(""))
	if err == nil {
		err = h.node.Typed(ctx, attached.Session.ID)
	}
	if client.Passing(err) {
		return nil // confinement lasts until the next prompt
	}
	return err
}

// Byline returns who wrote, and where, if the prompt is a wake of ours. The hook that woke can't show that itself.
func (h *Hook) Byline() string {
	head, rest, found := strings.Cut(h.event.Prompt, bylineMark)
	if !found || !strings.HasPrefix(head, "<") || !strings.Contains(head, "<summary>"+wakeSummary+"</summary>") {
		return ""
	}
	byline, _, _ := strings.Cut(rest, "\n")
	return usertext.InertExcerpt(byline, 2*api.MaxDetail)
}

// Wait returns the conversation's mail once there is some and Claude Code is idle. The mail is by
// then recorded as handed. It returns none if a newer hook takes over, or Claude Code or ctx ends.
func (h *Hook) Wait(ctx context.Context) (mail string, err error) {
	ctx, leave, err := becomeOnlyHook(ctx, h.home, h.program.PID)
	if err != nil {
		return "", err
	}
	defer leave()
	mail, err = h.wait(ctx)
	if ctx.Err() != nil && mail == "" {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errReplaced) || errors.Is(err, context.Canceled) || api.CodeOf(err) == api.Conflict {
		return "", nil
	}
	return mail, err
}

func (h *Hook) wait(ctx context.Context) (string, error) {
	// A turn that is stopped with Esc, or fails, ends with no event, so its prompt's hook stays for that.
	inTurn := h.event.Name == eventPrompt || h.event.Source == "compact"
	a := h.attachRequest(api.SessionIdle)
	if a.Wakes = true; inTurn {
		a.State = api.SessionRunning
	}
	// At once, since a newer hook may take over at any moment. If the node is away, it is told when it is back.
	told := inTurn || h.event.Name == eventStop && h.endTurn(ctx, api.Done, h.started) == nil
	presence, err := h.keepOpen(ctx, a)
	if err != nil {
		return "", err
	}
	if !told && h.event.Name == eventStop {
		h.insist(ctx, api.Done, h.started)
	} else if !told { // a conversation starts, so any turn that has not ended never will
		h.insist(ctx, api.Interrupted, h.started)
	}
	if err := pause(ctx, time.Until(h.started.Add(minHookLife)), nil); err != nil {
		return "", err
	}
	if inTurn {
		if h.awaitIdle(ctx) != nil {
			<-ctx.Done() // the turn's end can't be seen, so only the hook of its Stop will wake it
			return "", ctx.Err()
		}
		idle := time.Now()
		if err := pause(ctx, stopGrace, nil); err != nil {
			return "", err
		}
		if h.event.Name == eventPrompt {
			h.insist(ctx, api.Interrupted, idle)
		}
		_, _ = h.node.Attach(ctx, h.attachRequest(api.SessionIdle)) // mail is handed over whatever the state
	}
	for {
		session, err := presence.AwaitMail(ctx)
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return "", err
		}
		if mail, err := h.claim(ctx, session); mail != "" || err != nil && !client.Passing(err) {
			return mail, err
		}
	}
}

// endTurn tells the node that a turn ended at a certain time. Mail that was handed over later is another turn's.
func (h *Hook) endTurn(ctx context.Context, state api.DeliveryState, at time.Time) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), nodePatience)
	defer cancel()
	_, err := h.node.EndTurn(ctx, api.TurnEnd{
		Program: api.ClaudeCode, Conversation: h.event.Conversation, State: state, At: at,
		Detail: "the turn did not finish: its user stopped it, or it failed, and Claude Code doesn't say which",
	})
	return err
}

// insist is endTurn that waits for a node that is away. One that refuses leaves the messages handed, and must not cost
// the conversation its wakes.
func (h *Hook) insist(ctx context.Context, state api.DeliveryState, at time.Time) {
	for client.Passing(h.endTurn(ctx, state, at)) {
		if pause(ctx, longestRetry, nil) != nil {
			return
		}
	}
}

// keepOpen attaches the conversation and keeps its session open. It waits for a node, which
// `dshnode mcp` may be starting at this moment.
func (h *Hook) keepOpen(ctx context.Context, a api.AttachRequest) (*client.Hold, error) {
	for retry := 50 * time.Millisecond; ; retry = min(2*retry, longestRetry) {
		if presence, err := h.node.Hold(ctx, a); !client.Passing(err) {
			return presence, err
		}
		if err := pause(ctx, retry, nil); err != nil {
			return nil, err
		}
	}
}

// awaitIdle goes by the file in which a running Claude Code keeps its status.
func (h *Hook) awaitIdle(ctx context.Context) error {
	path := filepath.Join(folder(claudeFolderVariable, ".claude"), "sessions", strconv.Itoa(h.program.PID)+".json")
	return awaitFile(ctx, path, func(content []byte) bool {
		var s struct{ Status string }
		return json.Unmarshal(content, &s) == nil && s.Status == "idle"
	})
}

// claim outlasts ctx and has no deadline, since the node never gives again what it has once handed over.
func (h *Hook) claim(ctx context.Context, session string) (string, error) {
	mail, err := h.node.Claim(context.WithoutCancel(ctx), session, api.Claim{MaxBytes: hookBytes})
	if len(mail.Letters) == 0 {
		return "", err
	}
	var bylines, prompts []string
	for _, letter := range mail.Letters {
		bylines = append(bylines, letter.Byline)
		if prompts = append(prompts, letter.Prompt); len(letter.Prompt) > hookBytes {
			prompts = append(prompts, tooLong)
		}
	}
	return bylineMark + joinBylines(bylines) + "\n\n" + strings.Join(prompts, "\n\n"), err
}
