package guard

import (
	"context"
	"crypto/rand"

	"dshnode/node/api"
	"dshnode/node/invite"
)

// perform does a pinned write. Doing it again changes nothing, so it is safe after a crash.
func (g *Guard) perform(ctx context.Context, who api.Caller, w Write) (err error) {
	switch {
	case w.Post != nil:
		var m api.Message
		if m, err = g.cfg.Rooms.Post(ctx, who, w.Room, *w.Post); m.State == api.Refused {
			err = api.Errorf(api.Conflict, "%s", m.Detail)
		}
	case w.Step != nil:
		_, err = g.cfg.Rooms.Step(ctx, who, w.Room, *w.Step)
	case w.Send != nil:
		var sent api.Sent
		if sent, err = g.cfg.Bridge.Direct.Send(ctx, who, *w.Send); sent.State == api.Rejected {
			w.Send.Key = rand.Text() // it never ran, and the old key would only be told so again
			err = api.Errorf(api.Conflict, "the message was rejected: %s", sent.Detail)
		}
	case w.Invite != nil:
		// As the person, who has agreed to it: an agent would be refused, or held a second time.
		if _, err = g.roomToInviteTo(who, w); err == nil {
			_, err = invite.Inviter{Rooms: g.cfg.Rooms, Bridge: g.cfg.Bridge, Weave: g.cfg.Weave}.Invite(ctx, api.Caller{}, w.Room, *w.Invite)
		}
	case w.Start != nil:
		err = g.cfg.Workers.Make(ctx, w.Start.Plan)
	case w.Stop != nil:
		if _, err = g.cfg.Workers.Stop(ctx, who.Session, *w.Stop); api.CodeOf(err) == api.Conflict {
			return nil // that turn has ended
		}
	case w.Create != nil:
		if _, err = g.cfg.Rooms.Create(who, w.Create.Name); api.CodeOf(err) == api.Conflict {
			if _, outside := g.cfg.Rooms.Show(who, w.Create.Name); outside == nil {
				return nil
			}
		}
	default:
		if _, outside := g.cfg.Rooms.Show(who, w.Room); !api.Final(outside) {
			_, err = g.cfg.Rooms.Remove(ctx, who, w.Room, w.Remove)
		}
	}
	return err
}
