package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// SetBrief replaces the brief of a room that this node owns. It wakes nobody.
func (rs *Rooms) SetBrief(who api.Caller, ref, text string) (api.Brief, error) {
	if err := api.CheckBrief(text); err != nil {
		return api.Brief{}, err
	}
	return rs.changeBrief(who, ref, text)
}

// ClearBrief leaves a room that this node owns with no brief.
func (rs *Rooms) ClearBrief(who api.Caller, ref string) (api.Brief, error) {
	return rs.changeBrief(who, ref, "")
}

func (rs *Rooms) changeBrief(who api.Caller, ref, text string) (api.Brief, error) {
	return store.Write(rs.cfg.Store, func(tx *store.Tx) (api.Brief, error) {
		o, err := rs.govern(tx, who, ref, "brief")
		if err != nil {
			return api.Brief{}, err
		}
		// The same text is an event too, since it makes another person's words this one's.
		if text != "" || o.log.Brief().Text != "" {
			o.log.Append(timeline.Briefed{Text: text, Actor: o.actorOf(who)})
		}
		return o.log.Brief(), nil
	})
}

// Brief returns a room's brief, which has no text if there is none.
func (rs *Rooms) Brief(tx *store.Tx, roomID string) api.Brief {
	if r, ok := rs.open(tx, roomID); ok {
		return r.timeline().Brief()
	}
	return api.Brief{}
}

// Briefing returns what SetBriefing last kept for a session in a room.
func (rs *Rooms) Briefing(tx *store.Tx, roomID, session string) string {
	mark, _ := store.Get[string](tx, briefings.Str(roomID).Str(session))
	return mark
}

// SetBriefing keeps a mark of what a session knows of a room's brief, for as long as it is in the room.
func (rs *Rooms) SetBriefing(tx *store.Tx, roomID, session, mark string) {
	if r, ok := rs.open(tx, roomID); ok && r.sessions().admits(session) {
		tx.Put(r.key(briefings).Str(session), mark)
	}
}

// briefVoices returns the former owners on whose word the room's brief stands. Each could have written it, whoever
// its event names.
func (r room) briefVoices() (nodes []string) {
	past := r.handovers()
	if len(past) == 0 {
		return nil
	}
	brief := r.timeline().Brief()
	for _, m := range past {
		if brief.Text != "" && m.Seq >= brief.Seq {
			nodes = append(nodes, m.From.ID)
		}
	}
	return nodes
}
