package room

import (
	"dshnode/node/api"
	"dshnode/room/timeline"
)

// searchCached searches what this node has, and asks nobody. A link's cache outlasts the link, until its person leaves the room.
func (rs *Rooms) searchCached(rec record, s api.Search) (page api.Page, err error) {
	err = rs.view(rec.ID, func(r room) (err error) {
		page, err = r.reader().Search(s)
		page.Messages = allWithLists(page.Messages)
		if link, ok := r.asReplica(); ok {
			var shown api.Room
			link.fillStatus(&shown)
			page.Stale, page.Cause = true, shown.Holding()
		}
		return err
	})
	return page, err
}

// ReadCached returns the next page of the committed messages that this node has, and asks nobody.
func (rs *Rooms) ReadCached(who api.Caller, ref string, after uint64) (api.Page, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Page{}, err
	}
	page, err := readQuery.here(rs, rec, timeline.PageRequest{After: &after, Limit: cachedPage})
	page.Messages = allWithLists(page.Messages)
	return page, err
}

const cachedPage = 1000
