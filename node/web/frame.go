package web

import (
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/web/door"
)

const (
	themeCookie = "dshnode-theme"
	zoneCookie  = "dshnode-zone" // the page's script sets it
	// formatTime is how long one view may spend on Markdown. The texts that are left are shown
	// plain, and get their turn in a later update.
	formatTime = 2 * time.Second
)

// frame is what every view shows around its own part, and how this browser wants things shown.
type frame struct {
	*language
	Theme     string // light or dark; empty follows the browser
	View      string
	ID        string // of the room or session in view
	Title     string
	Self      api.Status
	Rooms     []api.Room
	Approvals []api.Approval
	Ended     []api.Approval // the recent ones
	Inbox     api.Inbox
	Peers     []api.Peer
	Losses    []api.Loss // only in the view of the peers
	On        string     // the id of the peer whose sessions are in view
	Giver     string     // the id of the node whose transfer of the room this view follows
	Polls     bool       // the view shows another node, whose changes make no event here
	Unknown   bool       // that node did not answer, so the browser keeps what it has of it
	Browsers  []api.Browser
	Visitor   door.Visitor // the one that is looking
	Main      any

	live     bool     // the view is open, and this is an update
	shown    []string // the ids of the cards that it has among the waiting approvals
	zone     *time.Location
	formatBy time.Time
}

func (s *site) frame(r *http.Request, view string) (f *frame, err error) {
	f = s.reader(r)
	f.View, f.Title = view, f.say("view."+view)
	f.live, f.shown = r.Header.Get(liveHeader) != "", r.URL.Query()["shown"]
	if f.Self, err = s.node.Status(r.Context()); err != nil {
		return f, err
	}
	if f.Rooms, err = s.node.Rooms(r.Context()); err != nil {
		return f, err
	}
	if f.Peers, err = s.node.Peers(r.Context()); err != nil {
		return f, err
	}
	f.tellPeersApart()
	if f.Approvals, err = s.node.Approvals(r.Context()); err != nil {
		return f, err
	}
	if f.Inbox, err = s.node.Inbox(r.Context(), api.Follow{}); err != nil {
		return f, err
	}
	if f.Browsers, err = s.node.Browsers(r.Context()); err != nil {
		return f, err
	}
	f.Ended, err = s.node.RecentApprovals(r.Context())
	return f, err
}

// reader returns a frame with only the browser's preferences in it.
func (s *site) reader(r *http.Request) *frame {
	f := &frame{language: s.languages()[chooseLanguage(r)], zone: time.Local, Visitor: door.VisitorOf(r)}
	if c, err := r.Cookie(themeCookie); err == nil && slices.Contains([]string{"light", "dark"}, c.Value) {
		f.Theme = c.Value
	}
	if c, err := r.Cookie(zoneCookie); err == nil {
		if zone, err := time.LoadLocation(c.Value); err == nil {
			f.zone = zone
		}
	}
	return f
}

// Warnings returns the node's warnings, but for those that have a banner or a chip of their own.
func (f *frame) Warnings() []string {
	return slices.DeleteFunc(slices.Clone(f.Self.Warnings), func(w string) bool {
		return strings.HasPrefix(w, `rooms: room "`) || strings.HasPrefix(w, "drain: ")
	})
}

// InRoom reports whether the view is one of a room's.
func (f *frame) InRoom() bool { return f.ID != "" && f.View != "session" }

// Peer returns the peer with this id or, if there is none, one with no state and no grants.
func (f *frame) Peer(id string) api.Peer {
	if i := slices.IndexFunc(f.Peers, func(p api.Peer) bool { return p.ID == id }); i >= 0 {
		return f.Peers[i]
	}
	return api.Peer{}
}

// Manages reports whether the person may control the node with this id.
func (f *frame) Manages(node string) bool {
	return node == f.Self.ID || f.Peer(node).Gave(api.GrantManage)
}

// Managed returns the peers that the person may control.
func (f *frame) Managed() []api.Peer {
	return slices.DeleteFunc(slices.Clone(f.Peers), func(p api.Peer) bool { return !f.Manages(p.ID) })
}

// Rules reports whether the person has the rights of a room's owner.
func (f *frame) Rules(room api.Room) bool {
	return room.State != api.RoomRevoked && f.Manages(room.Owner.ID)
}

// Unread counts the unread messages of all rooms.
func (f *frame) Unread() (n int) {
	for _, r := range f.Rooms {
		n += r.Unread
	}
	return n
}

// Calls counts what waits in the inbox.
func (f *frame) Calls() int { return len(f.Inbox.Items) + f.Inbox.Omitted }

// Local returns t in the browser's time zone.
func (f *frame) Local(t time.Time) time.Time { return t.In(f.zone) }

func (s *site) format(f *frame, text string, mentions []string) template.HTML {
	if f.formatBy.IsZero() {
		f.formatBy = time.Now().Add(formatTime)
	}
	return s.texts.Render(text, mentions, f.say("copy"), f.formatBy)
}
