package server

import "dshnode/node/api"

type (
	ofSend struct {
		Message string `path:"message" doc:"The id of a direct message that was sent with a key."`
		Peer    string `query:"peer" doc:"The peer that it was sent to, if any."`
		As      string `query:"as" doc:"The session that it was sent as, if any."`
		after
		Since uint64 `query:"since" doc:"The stamp of the previous answer. It waits for another state, or for a reply."`
		wait
	}
	ofReplier struct {
		From sessionID `query:"from" doc:"The id of the session."`
		Peer string    `query:"peer" doc:"The peer that it is on, if any."`
	}
)

// replyOperations tell what comes back from direct sends.
func replyOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "sendOutcome", Route: "GET /v1/deliveries/{message}/outcome", Callers: Anyone, Does: "follow a direct message",
			Doc: "See what has come of a direct message.", Answers: ok("Its state, and its replies so far."),
		}, sendOutcome).ifConfined(func(c *call, in ofSend) (api.SendOutcome, error) {
			o, err := sendOutcome(c, in)
			if api.Final(err) || err == nil && !c.agent.ToOwnSender(&api.Send{Peer: in.Peer, To: o.To}) {
				return api.SendOutcome{}, c.agent.Refuse("follow that message")
			}
			return o, err
		}),

		declare(Spec{
			ID: "listReplies", Route: "GET /v1/replies", Does: "read the person's mail",
			Doc: "List what one session has sent straight to the person.", Answers: ok("The latest 50 that are in the log, oldest first."),
		}, func(c *call, in ofReplier) ([]api.Message, error) {
			if in.From == "" {
				return nil, api.Errorf(api.Invalid, "no session was named; give its id as from")
			}
			return c.Bridge.Direct.Replies(string(in.From), in.Peer)
		}),
	}
}

func sendOutcome(c *call, in ofSend) (api.SendOutcome, error) {
	who, err := c.speaker(in.As)
	if err != nil {
		return api.SendOutcome{}, err
	}
	return c.Bridge.Direct.Outcome(c.ctx, who, api.FollowSend{Message: in.Message, Peer: in.Peer, After: in.After, Since: in.Since, Wait: in.Wait})
}
