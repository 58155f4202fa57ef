package server

import (
	"net/http"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/guard"
)

type (
	sessionFilter struct {
		Peer     string `query:"peer" doc:"The id or name of the peer whose sessions to list. Only the person of a node that manages it gets every field."`
		Archived bool   `query:"archived" doc:"Include archived sessions. Not with a peer."`
	}
	ofTranscript struct {
		ofSession
		after
		wait
	}
	ofTurn struct {
		ofSession
		Message messageID `query:"message" doc:"A message's id. The answer is the error conflict if the turn is that of any other."`
	}
	archiving struct {
		ofSession
		Cancel bool `query:"cancel" doc:"Also interrupt the running turn, if there is one."`
	}
	ofRetry struct {
		ofSession
		Message messageRef `query:"message" doc:"The message's id, a prefix of it, or its seq. Without it, that of the last turn which failed or was interrupted."`
	}
	deliveryFilter struct {
		limit
		To sessionID `query:"to" doc:"Only the person's own direct messages to the session with this id."`
	}
)

func sessionOperations() []declaration {
	theSession := ok("The session.")
	return []declaration{
		declare(Spec{
			ID: "listPresets", Route: "GET /v1/presets", Does: "list presets", Doc: "List the presets.",
			Answers: ok("Each with its engine, or with why it is unusable."),
		}, func(c *call, _ none) ([]api.Preset, error) { return c.Engines.Presets() }).managed(),

		declare(Spec{
			ID: "listEngines", Route: "GET /v1/engines", Does: "list engines", Doc: "List the engines.", Answers: ok("Each with what it lacks, if anything."),
		}, func(c *call, _ none) ([]api.Engine, error) { return c.Engines.Engines(), nil }).managed(),

		declare(Spec{
			ID: "newSession", Route: "POST /v1/sessions", Does: "create a session", Doc: "Create a managed session.", Answers: created("The session."),
		}, newSession).managed().forPeer(newSessionOn),

		declare(Spec{
			ID: "adviseSession", Route: "POST /v1/advice", Does: "ask about a new session",
			Doc: "Say whether a new session would share its checkout. Nothing is created.", Answers: ok("With whom, and whether to offer a worktree."),
		}, adviseSession).managed(),

		declare(Spec{
			ID: "listSessions", Route: "GET /v1/sessions", Callers: Anyone, Does: "list sessions",
			Doc: "List this node's sessions, or a peer's.", Answers: ok("The sessions."),
		}, listSessions).managed(),

		overviewOperation(),

		declare(Spec{
			ID: "showSession", Route: "GET /v1/sessions/{session}", Callers: OwnSession, Does: "see the details", Doc: "Get a session.", Answers: theSession,
		}, func(c *call, in ofSession) (api.Session, error) { return c.Bridge.Find(in.Session) }).managed(),

		declare(Spec{
			ID: "transcript", Route: "GET /v1/sessions/{session}/transcript", Callers: OwnSession, Does: "read the transcript",
			Doc: "Read a session's private transcript.", Answers: ok("The entries after the cursor, oldest first."),
		}, func(c *call, in ofTranscript) (api.Transcript, error) {
			return c.Bridge.Transcript(c.ctx, in.Session, in.After, in.Wait)
		}).managed(),

		declare(Spec{
			ID: "cancelSession", Route: "POST /v1/sessions/{session}/cancel", Callers: Anyone, Does: "cancel a turn",
			Doc: "Interrupt the running turn. An agent may do so only to its own workers.", Answers: theSession,
		}, func(c *call, in ofTurn) (api.Session, error) {
			if c.who.IsAgent() {
				return c.Workers.Stop(c.ctx, c.who.Session, in.stop())
			}
			return c.Bridge.CancelDelivery(c.ctx, in.Session, string(in.Message))
		}).managed().orHeld(func(c *call, in *ofTurn) (*guard.Write, error) { return holdStop(c, in.stop()) }),

		declare(Spec{
			ID: "retrySession", Route: "POST /v1/sessions/{session}/retry", Does: "retry a turn",
			Doc: "Run a failed or interrupted message again.", Answers: theSession,
		}, func(c *call, in ofRetry) (api.Session, error) {
			return c.Bridge.RetryDelivery(in.Session, string(in.Message))
		}).managed(),

		declare(Spec{
			ID: "archiveSession", Route: "POST /v1/sessions/{session}/archive", Callers: Anyone, Does: "archive a session",
			Doc: "Archive a session, so that it rejects messages. An agent may archive only its own workers.", Answers: theSession,
		}, archiveSession).managed().orHeld(func(c *call, in *archiving) (*guard.Write, error) { return holdStop(c, in.stop()) }),

		declare(Spec{
			ID: "unarchiveSession", Route: "POST /v1/sessions/{session}/unarchive", Does: "unarchive a session",
			Doc: "Bring an archived session back.", Answers: theSession,
		}, func(c *call, in ofSession) (api.Session, error) { return c.Bridge.SetArchived(in.Session, false) }).managed(),

		declare(Spec{
			ID: "deleteSession", Route: "DELETE /v1/sessions/{session}", Does: "delete a session",
			Doc:     "Delete a session, with its transcript, its memberships and its worktree. Uncommitted work there is the error conflict.",
			Answers: ok("What it was, and the branch that stays."),
		}, func(c *call, in ofSession) (api.DeletedSession, error) {
			return c.Bridge.Deleter.Delete(c.ctx, in.Session)
		}).managed(),

		declare(Spec{
			ID: "renameSession", Route: "POST /v1/sessions/{session}/rename", Does: "rename a session", Doc: "Change a session's title.", Answers: theSession,
		}, func(c *call, in toSession[api.Naming]) (api.Session, error) {
			return c.Bridge.Rename(in.Session, in.Body.Name)
		}).managed(),

		declare(Spec{
			ID: "setPreset", Route: "POST /v1/sessions/{session}/preset", Does: "change a preset",
			Doc: "Change the preset of a session that has had no message.", Answers: theSession,
		}, func(c *call, in toSession[api.PresetChoice]) (api.Session, error) {
			return c.Bridge.SetPreset(in.Session, in.Body.Preset)
		}).managed(),

		declare(Spec{
			ID: "send", Route: "POST /v1/deliveries", Callers: Anyone, Does: "send to a session", Doc: "Send a message straight to a session's inbox.",
			Answers: []Outcome{{http.StatusOK, "What became of it."}, {http.StatusAccepted, "It is held for the recipient's person."}},
		}, send).orHeld(func(c *call, in *body[api.Send]) (*guard.Write, error) {
			if c.agent.ToOwnSender(&in.Body) && (!in.Body.Now || c.agent.MayInterrupt()) {
				return nil, nil
			}
			return &guard.Write{Send: &in.Body}, c.asItself(&in.Body.As)
		}),

		declare(Spec{
			ID: "listDeliveries", Route: "GET /v1/deliveries", Callers: Anyone, Does: "list deliveries",
			Doc: "List the node's recent deliveries.", Answers: ok("Oldest first. An agent gets only its own."),
		}, func(c *call, in deliveryFilter) ([]api.LoggedDelivery, error) {
			return c.Bridge.Messages(c.who, in.Limit, string(in.To))
		}).managed(),
	}
}

func archiveSession(c *call, in archiving) (api.Session, error) {
	if c.who.IsAgent() {
		return c.Workers.Stop(c.ctx, c.who.Session, in.stop())
	}
	s, err := c.Bridge.SetArchived(in.Session, true)
	if err != nil || !in.Cancel {
		return s, err
	}
	if _, err := c.Bridge.CancelDelivery(c.ctx, s.ID, ""); err != nil && api.CodeOf(err) != api.Conflict {
		return s, err
	}
	return c.Bridge.Find(s.ID)
}

func listSessions(c *call, in sessionFilter) ([]api.Session, error) {
	switch {
	case in.Peer == "":
		return c.Bridge.List(in.Archived)
	case in.Archived:
		return nil, api.Errorf(api.Invalid, "a peer doesn't show its archived sessions; list them on that node, or with the header %s", api.OnHeader)
	}
	if peer, err := c.Weave.FindPeer(in.Peer); err == nil && !c.who.IsAgent() && peer.Gave(api.GrantManage) {
		list, err := runOn[[]api.Session](c, peer.Ref(), "/v1/sessions", nil)
		if api.CodeOf(err) != api.Forbidden { // or else the grant has just been taken away
			slices.SortStableFunc(list, func(x, y api.Session) int { return strings.Compare(x.Title, y.Title) })
			return list, err
		}
	}
	return c.Bridge.ListOn(c.ctx, in.Peer)
}

func send(c *call, in body[api.Send]) (api.Sent, error) {
	who, err := c.speaker(in.Body.As)
	if err != nil {
		return api.Sent{}, err
	}
	warning, done, err := c.attach(guard.Write{Send: &in.Body}, &in.Body.Attach)
	if err != nil {
		return api.Sent{}, err
	}
	defer done()
	sent, err := c.Bridge.Direct.Send(c.ctx, who, in.Body)
	sent.Warning = warning
	if sent.State == api.Held {
		c.status = http.StatusAccepted
	}
	return sent, err
}
