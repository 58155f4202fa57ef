package server

import (
	"context"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
	"dshnode/node/peercall"
)

const (
	// steerPatience is how long a peer may take over a room's sessions with no sign of progress.
	steerPatience = 8 * time.Second
	steerAtOnce   = 16 // sessions of one node
)

type ofResume struct {
	ofSession
	MaxTokens *uint64 `query:"maxTokens" doc:"A new limit of tokens, which counts those that are spent, or 0 for none. A worker's limit is its lead's."`
}

func steeringOperations() []declaration {
	theSession, eachMember := ok("The session."), ok("For each of the room's sessions, what was done or why not.")
	return []declaration{
		declare(Spec{
			ID: "pauseSession", Route: "POST /v1/sessions/{session}/pause", Does: "pause a session",
			Doc: "Stop a session's turn, and hold its inbox until it is resumed.", Answers: ok("The session, once its turn has stopped."),
		}, func(c *call, in ofSession) (api.Session, error) { return c.Bridge.Pause(c.ctx, in.Session) }).managed(),

		declare(Spec{
			ID: "resumeSession", Route: "POST /v1/sessions/{session}/resume", Does: "resume a session",
			Doc: "End a session's pause, if it has one. One that has spent its tokens needs a higher limit.", Answers: theSession,
		}, func(c *call, in ofResume) (api.Session, error) {
			if in.MaxTokens != nil {
				return c.Bridge.ResumeWithLimit(in.Session, int64(*in.MaxTokens))
			}
			return c.Bridge.Resume(in.Session)
		}).managed(),

		declare(Spec{
			ID: "pauseAll", Route: "POST /v1/pause", Does: "pause every session", Doc: "Pause every session that is not archived.",
			Answers: ok("Those sessions."),
		}, func(c *call, _ none) ([]api.Session, error) { return c.Bridge.PauseAll(c.ctx) }).managed(),

		declare(Spec{
			ID: "resumeAll", Route: "POST /v1/resume", Does: "resume every session", Doc: "Resume every paused session.",
			Answers: ok("Those that were paused. One that has spent its tokens still is."),
		}, func(c *call, _ none) ([]api.Session, error) { return c.Bridge.ResumeAll() }).managed(),

		declare(Spec{
			ID: "pauseRoom", Route: "POST /v1/rooms/{room}/pause", Does: "pause a room's sessions", Answers: eachMember,
			Doc: "Pause a room's sessions on this node, and on the peers that have given it the grant manage.",
		}, func(c *call, in ofRoom) ([]api.Steered, error) { return c.steerRoom(in.Room, pausing) }).managed(),

		declare(Spec{
			ID: "resumeRoom", Route: "POST /v1/rooms/{room}/resume", Does: "resume a room's sessions", Answers: eachMember,
			Doc: "Resume a room's sessions on this node, and on the peers that have given it the grant manage.",
		}, func(c *call, in ofRoom) ([]api.Steered, error) { return c.steerRoom(in.Room, resuming) }).managed(),

		declare(Spec{
			ID: "resetSession", Route: "POST /v1/sessions/{session}/reset", Does: "reset a session", Answers: theSession,
			Doc: "Give a managed session a fresh conversation. It keeps its id, rooms, inbox and transcript.",
		}, func(c *call, in toSession[api.Reset]) (api.Session, error) {
			return c.Bridge.Reset(c.ctx, in.Session, in.Body)
		}).managed(),

		declare(Spec{
			ID: "listRetryable", Route: "GET /v1/sessions/{session}/retryable", Does: "list failed messages",
			Doc: "List a session's failed and interrupted messages that can run again.", Answers: ok("Oldest first."),
		}, func(c *call, in ofSession) ([]api.Retryable, error) { return c.Bridge.Retryable(in.Session) }).managed(),

		declare(Spec{
			ID: "retryAll", Route: "POST /v1/sessions/{session}/retry-all", Does: "retry turns",
			Doc:     "Run those messages again in their order, but for any that somebody stopped on purpose.",
			Answers: ok("Which run again, and which don't."),
		}, func(c *call, in ofSession) (api.Retried, error) { return c.Bridge.RetryAll(in.Session) }).managed(),

		declare(Spec{
			ID: "drain", Route: "POST /v1/drain", Does: "stop the node",
			Doc: "Start no new turn, and stop the node when the running ones have ended.", Answers: ok("What it waits for."),
		}, func(c *call, _ none) (api.Drain, error) { return c.Drain() }).managed(),
	}
}

// steering is what is done to each session of a room. It is the last segment of that operation's path.
type steering string

const (
	pausing  steering = "pause"
	resuming steering = "resume"
)

// steerRoom asks all nodes at once, so that a silent one delays no other.
func (c *call) steerRoom(ref string, how steering) ([]api.Steered, error) {
	room, err := c.Rooms.Show(c.who, ref)
	if err != nil {
		return nil, err
	}
	all, byNode := []api.Steered{}, map[api.NodeRef][]int{}
	for _, m := range room.Members {
		if m.Kind == api.KindSession {
			all, byNode[m.Node] = append(all, api.Steered{Member: m}), append(byNode[m.Node], len(all))
		}
	}
	var nodes sync.WaitGroup
	for node, places := range byNode {
		nodes.Go(func() {
			ctx, cancel := c.patienceFor(node)
			defer cancel()
			var sessions errgroup.Group
			sessions.SetLimit(steerAtOnce)
			for _, i := range places {
				sessions.Go(func() error { all[i] = c.steerMember(ctx, all[i].Member, how); return nil })
			}
			_ = sessions.Wait() // each failure is in its member's answer
		})
	}
	nodes.Wait()
	return all, nil
}

func (c *call) patienceFor(node api.NodeRef) (context.Context, context.CancelFunc) {
	if node.ID == c.Weave.Self().ID {
		return context.WithCancel(c.ctx)
	}
	return peercall.WhileMoving(c.ctx, c.Weave, node.ID, steerPatience)
}

func (c *call) steerMember(ctx context.Context, m api.Member, how steering) api.Steered {
	var (
		s   api.Session
		err error
	)
	switch peer, paired := c.Weave.Peer(m.Node.ID); {
	case m.State == api.MemberHeld:
		return api.Steered{Member: m, Detail: "it has not joined the room yet"}
	case m.Node.ID == c.Weave.Self().ID && how == pausing:
		s, err = c.Bridge.Pause(ctx, m.ID)
	case m.Node.ID == c.Weave.Self().ID:
		s, err = c.Bridge.Resume(m.ID)
	case c.manager != nil: // a grant is not passed on
		return api.Steered{Member: m, Detail: "it is on " + m.Node.Name + ", and a managed node steers only its own sessions"}
	case !paired:
		return api.Steered{Member: m, Detail: m.Node.Name + " is not a peer of this node; " + api.IntroduceHint(c.Weave.Self(), m.Node)}
	case !peer.Gave(api.GrantManage):
		return api.Steered{Member: m, Detail: m.Node.Name + " has not given this node the grant manage"}
	case peer.Absence() != "":
		return api.Steered{Member: m, Detail: peer.Absence()}
	default:
		one := *c
		one.ctx = ctx
		s, err = runOn[api.Session](&one, peer.Ref(), "/v1/sessions/"+url.PathEscape(m.ID)+"/"+string(how), nil)
	}
	switch {
	case api.CodeOf(err) == api.Unanswered:
		return api.Steered{Member: m, Detail: "no answer came from " + m.Node.Name + ", so it may or may not have been done"}
	case err != nil:
		return api.Steered{Member: m, Detail: err.Error()}
	case how == resuming:
		return api.Steered{Member: m, Done: true, Detail: "resumed"}
	case s.Kind == api.Attached:
		return api.Steered{Member: m, Done: true, Detail: "paused, which holds its mail; only its program can stop a turn"}
	}
	return api.Steered{Member: m, Done: true, Detail: "paused"}
}
