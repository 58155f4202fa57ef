package mcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshnode/node/api"
	"dshnode/node/client"
)

// Attached serves the tools to a program that the user started. Each of its conversations that the
// program reveals is an attached session, and otherwise the process is one. They are open while it runs.
type Attached struct {
	Node    *client.Client
	Version string
	// Start is called once, before the node is first needed. It may start one.
	Start func(context.Context) error
	// Waker may be nil.
	Waker Waker
	// Called, which may be nil, is told of each tool call once it has collected its mail, and before it returns.
	Called func(context.Context, api.AttachRequest)
	// Handed, which may be nil, is started after a tool call that brought mail. It may run for as long as the server.
	Handed func(context.Context, api.AttachRequest)

	Process   string // the program's
	Workspace string
	Shell     api.Shell // where the server runs
}

// attachedServer is one run of an Attached.
type attachedServer struct {
	Attached
	life    context.Context
	work    sync.WaitGroup
	started func() error
	own     string // the conversation's id for a client that gives none

	mu   sync.Mutex
	open map[string]*conversation // by conversation
}

// conversation is one whose session the server keeps open.
type conversation struct {
	request api.AttachRequest
	wakes   atomic.Bool
}

// Serve answers an MCP client on in and out, until in ends or ctx does.
func (a Attached) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	life, end := context.WithCancel(ctx)
	s := &attachedServer{Attached: a, life: life, own: rand.Text(), open: map[string]*conversation{}}
	s.started = sync.OnceValue(func() error { return a.Start(life) })
	defer s.work.Wait()
	defer end()
	server := newServer(a.Version, s.call)
	// Every client lists the tools as it starts, though not every one sends initialize.
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if list, ok := req.(*sdk.ListToolsRequest); ok {
				s.work.Go(func() { _, _ = s.keepOpen(s.attachRequest(list.ClientInfo(), "")) }) // a tool call tries again, and reports
			}
			return next(ctx, method, req)
		}
	})
	return run(ctx, server, in, out)
}

// attachRequest says whose a request is. Variables are inherited, so the client's name decides which
// program it is.
func (s *attachedServer) attachRequest(info *sdk.Implementation, thread string) api.AttachRequest {
	var name string
	if info != nil {
		name = strings.ToLower(info.Name)
	}
	a := api.AttachRequest{Process: s.Process, Conversation: s.Process, Workspace: s.Workspace, Follows: true}
	switch {
	case strings.HasPrefix(name, "claude-code"):
		if a.Program = api.ClaudeCode; s.Shell.Marks[a.Program] != "" {
			a.Conversation = s.Shell.Marks[a.Program]
		}
	case strings.HasPrefix(name, "gemini-cli"):
		a.Program = api.Gemini
	case strings.HasPrefix(name, "opencode"):
		a.Program = api.Opencode
	case strings.HasPrefix(name, "codex"), thread != "":
		a.Program, a.Conversation, a.Follows = api.Codex, thread, false
	default:
		a = api.AttachRequest{Program: api.AnyMCP, Conversation: s.own, Workspace: s.Workspace}
	}
	return a
}

// keepOpen makes sure that a's session is kept open. It returns nil if this server was started from an
// agent's shell: it is then that agent's, and a session of its own would be a way out of confinement.
func (s *attachedServer) keepOpen(a api.AttachRequest) (*conversation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.open[a.Conversation]; c != nil {
		return c, nil
	}
	cause := s.started()
	explain := func(err error) error {
		if cause != nil && api.CodeOf(err) == api.NoNode {
			return api.Errorf(api.NoNode, "no node could be started: %v", cause)
		}
		return err
	}
	if a.Program == api.AnyMCP {
		if who, err := s.Node.Identify(s.life, s.Shell); err != nil || who.Token != "" {
			return nil, explain(err)
		}
	}
	c := &conversation{request: a}
	var wake Wake
	if s.Waker != nil && a.Conversation != "" {
		wake, a.WhyNoWake = s.Waker(a)
	}
	if _, err := s.Node.Hold(s.life, a); err != nil {
		return nil, explain(err)
	}
	s.startWaking(c, wake)
	s.open[a.Conversation] = c
	return c, nil
}

// startWaking uses a presence of its own, which it can give up while the session stays open.
func (s *attachedServer) startWaking(c *conversation, wake Wake) {
	if wake == nil {
		return
	}
	ctx, stop := context.WithCancel(s.life)
	a, waking := c.request, c.request
	waking.Wakes = true
	presence, err := s.Node.Hold(ctx, waking)
	if err != nil {
		stop()
		return
	}
	c.wakes.Store(true)
	s.work.Go(func() {
		defer c.wakes.Store(false)
		defer stop()
		for {
			session, err := presence.AwaitMail(ctx)
			if err != nil {
				return
			}
			// A node that went away tells of the mail again when it is back.
			if err := wake(ctx, s.Node, session); err != nil && !client.Passing(err) {
				a.WhyNoWake = err.Error()
				_, _ = s.Node.Attach(ctx, a) // senders are told that it can't be woken, with or without the reason
				return
			}
		}
	})
}

func (s *attachedServer) call(ctx context.Context, tool int, req *sdk.CallToolRequest) *sdk.CallToolResult {
	thread, _ := req.Params.Meta["threadId"].(string)
	a := s.attachRequest(req.ClientInfo(), thread)
	if a.Conversation == "" {
		a.Conversation = s.own
	}
	attached, collects, err := s.attachCaller(ctx, a)
	if err != nil {
		return result(api.ToolResult{Text: forModel(err).Error(), IsError: true})
	}
	answer := result(Call(ctx, Tools(s.Node.As(attached.Token))[tool], req.Params.Arguments))
	var mail api.Mail
	if collects && ctx.Err() == nil {
		// After the call, which the model made before it had read this mail, and so is no answer to it.
		// If the claim fails, the mail is either still waiting or recorded as handed.
		mail, _ = s.Node.Claim(ctx, attached.Session.ID, api.Claim{MaxBytes: pageBytes})
		for _, letter := range mail.Letters {
			answer.Content = append(answer.Content, &sdk.TextContent{Text: letter.Prompt})
		}
		if len(mail.Letters) > 0 && mail.Left > 0 {
			answer.Content = append(answer.Content, &sdk.TextContent{
				Text: fmt.Sprintf("[dshnode] More messages are waiting: %d. They come with your next call, such as chat_read {}.", mail.Left),
			})
		}
	}
	s.called(ctx, a)
	if len(mail.Letters) > 0 && s.Handed != nil {
		s.work.Go(func() { s.Handed(s.life, a) })
	}
	return answer
}

// called asks the Waker again, since a call can reveal a conversation or show that it is well again.
func (s *attachedServer) called(ctx context.Context, a api.AttachRequest) {
	if s.Called != nil {
		s.Called(ctx, a)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.open[a.Conversation]; c != nil && s.Waker != nil && !c.wakes.Load() {
		wake, _ := s.Waker(a)
		s.startWaking(c, wake)
	}
}

// attachCaller finds the caller anew for each call, since a program can change conversation unannounced.
// collects says that its mail comes with the call, because nothing else will bring it after the turn.
func (s *attachedServer) attachCaller(ctx context.Context, a api.AttachRequest) (attached api.AttachAnswer, collects bool, err error) {
	c, err := s.keepOpen(a)
	if err != nil {
		return attached, false, err
	}
	if c == nil {
		who, err := s.Node.Identify(ctx, s.Shell)
		if err == nil && who.Token == "" {
			err = api.Errorf(api.Conflict, "the agent that started this server has gone")
		}
		return api.AttachAnswer{Token: who.Token}, false, err
	}
	attached, err = s.Node.Attach(ctx, c.request)
	return attached, c.wakes.Load() || !attached.Wakeable, err
}
