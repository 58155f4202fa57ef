package server

import (
	"net/http"
	"slices"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/mcp"
)

type toolCall struct {
	Tool string `path:"tool" doc:"A tool's name."`
	Body toolArguments
}

func attachedOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "attend", Route: "POST /v1/presences", Does: "attach a session", Doc: "Keep attached sessions open, and hear of their mail.",
			Answers: ok("One Notice a line, for as long as the caller stays connected."), Media: []string{"application/x-ndjson"},
		}, func(c *call, _ none) (stream, error) {
			return func(w http.ResponseWriter) error {
				w.Header().Set("Content-Type", "application/x-ndjson")
				c.Bridge.Attached.Attend(c.ctx, func(notice api.Notice) error { return writeLines(w, "%s\n", notice) })
				return nil
			}, nil
		}),

		declare(Spec{
			ID: "attach", Route: "POST /v1/attachments", Does: "attach a session",
			Doc: "Find or make a conversation's session, and report how it stands.", Answers: ok("The session and its token."),
		}, func(c *call, in body[api.AttachRequest]) (api.AttachAnswer, error) {
			return c.Bridge.Attached.Attach(in.Body)
		}),

		declare(Spec{
			ID: "claim", Route: "POST /v1/sessions/{session}/claim", Does: "claim mail", Doc: "Take an attached session's waiting mail.",
			Answers: ok("What was taken. It is never given again unasked."),
		}, func(c *call, in toSession[api.Claim]) (api.Mail, error) {
			if err := c.ctx.Err(); err != nil {
				return api.Mail{}, err // nobody is left to take the mail
			}
			return c.Bridge.Attached.Claim(in.Session, in.Body)
		}),

		declare(Spec{
			ID: "progress", Route: "POST /v1/sessions/{session}/progress", Does: "report on a claim",
			Doc: "Report on a tracked claim.", Answers: noContent("Recorded."),
		}, func(c *call, in toSession[api.Progress]) (none, error) {
			return none{}, c.Bridge.Attached.Progress(in.Session, in.Body)
		}),

		declare(Spec{
			ID: "endTurn", Route: "POST /v1/turn-ends", Does: "report a turn's end",
			Doc:     "Say that a program's turn has ended. A conversation that is no session is passed over.",
			Answers: ok("The reminder, if one is due and the caller can give it."),
		}, func(c *call, in body[api.TurnEnd]) (api.TurnEndAnswer, error) {
			return c.Bridge.Attached.EndTurn(in.Body)
		}),

		declare(Spec{
			ID: "typed", Route: "POST /v1/sessions/{session}/typed", Does: "speak for its user",
			Doc: "Say that an attached session's user has typed a prompt.", Answers: noContent("Recorded."),
		}, func(c *call, in ofSession) (none, error) { return none{}, c.Bridge.Attached.Typed(in.Session) }),

		declare(Spec{
			ID: "identify", Route: "POST /v1/identity", Does: "look up a shell", Doc: "Ask as whom a shell speaks.",
			Answers: ok("A session's token, or none for the person."),
		}, func(c *call, in body[api.Shell]) (api.Identity, error) { return c.Bridge.Attached.Identify(in.Body) }),

		declare(Spec{
			ID: "listTools", Route: "GET /v1/tools", Callers: Anyone, Does: "list the tools", Doc: "List the agents' tools.", Answers: ok("Their definitions."),
		}, func(*call, none) (list []api.Tool, _ error) {
			for _, t := range mcp.Tools(nil) {
				list = append(list, api.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema})
			}
			return list, nil
		}).evenIfConfined(),

		// The tool's own requests come back with the agent's token, and meet every rule then.
		declare(Spec{
			ID: "callTool", Route: "POST /v1/tools/{tool}", Callers: Anyone, Does: "call a tool",
			Doc: "Call a tool as the token's session. The body is the tool's arguments.", Answers: ok("What the model is to see."),
		}, callTool).evenIfConfined(),
	}
}

func callTool(c *call, in toolCall) (api.ToolResult, error) {
	if !c.who.IsAgent() {
		return api.ToolResult{}, api.Errorf(api.Forbidden, "a tool speaks as a session; send the token that attaching gave")
	}
	token, _ := bearer(c.request)
	agent := c.server.Client(token)
	defer agent.Close()
	tools := mcp.Tools(agent)
	at := slices.IndexFunc(tools, func(t engine.Tool) bool { return t.Name == in.Tool })
	if at < 0 {
		return api.ToolResult{}, api.Errorf(api.NotFound, "there is no such tool; GET /v1/tools lists them")
	}
	return mcp.Call(c.ctx, tools[at], []byte(in.Body)), nil
}
