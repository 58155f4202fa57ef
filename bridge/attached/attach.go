package attached

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/digest"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const conversations = store.Key("b/conversation/") // program, a conversation's digest → session id

func conversationKey(program api.Program, conversation string) store.Key {
	return conversations.Str(string(program)).Str(digest.Of(conversation))
}

func checkRequest(a api.AttachRequest) error {
	programs := []api.Program{api.ClaudeCode, api.Codex, api.Gemini, api.Opencode, api.DSH, api.AnyMCP}
	switch {
	case !slices.Contains(programs, a.Program):
		return api.Errorf(api.Invalid, "there is no program %q; use one of %v", usertext.Excerpt(string(a.Program), api.MaxName), programs)
	case a.Conversation == "" && a.Process == "":
		return api.Errorf(api.Invalid, "the attachment names no conversation; give the program's id for it")
	case max(len(a.Conversation), len(a.Process)) > api.MaxDetail:
		return api.Errorf(api.Limit, "the id of a conversation or a process is longer than the limit of %d bytes", api.MaxDetail)
	case strings.ContainsFunc(a.Process, usertext.IsControl):
		return api.Errorf(api.Invalid, "the id of the process has a control character; remove it")
	case (a.Continues || a.Follows) && a.Process == "":
		return api.Errorf(api.Invalid, "continues and follows need the program's process")
	case a.Wakes && a.Presence == "":
		return api.Errorf(api.Invalid, "wakes needs a presence; open one with POST /v1/presences")
	case a.Workspace != "" && !filepath.IsAbs(a.Workspace):
		return api.Errorf(api.Invalid, "the workspace %q is not an absolute path", usertext.Excerpt(a.Workspace, api.MaxDetail))
	case !slices.Contains([]api.SessionState{"", api.SessionIdle, api.SessionRunning, api.SessionOffline}, a.State):
		return api.Errorf(api.Invalid, "a program can't report the state %q; use idle, running or offline", usertext.Excerpt(string(a.State), api.MaxName))
	}
	return nil
}

// Attach finds or makes a conversation's session, and records what its program says of it. With no
// conversation it only records the program's process.
func (as *Sessions) Attach(a api.AttachRequest) (api.AttachAnswer, error) {
	if err := checkRequest(a); err != nil {
		return api.AttachAnswer{}, err
	}
	checkout := worktree.CheckoutOf(a.Workspace) // it reads the disk, which an update must not wait for
	return store.Write(as.cfg.Store, func(tx *store.Tx) (api.AttachAnswer, error) {
		id, last := as.sessionFor(tx, a), processOf(tx, a.Process).Session
		if err := as.presences.attach(id, a); err != nil {
			return api.AttachAnswer{}, err
		}
		noteProcess(tx, a, id)
		if id == "" {
			return api.AttachAnswer{}, nil
		}
		if last != "" && last != id && as.presences.switchConversation(a, last, id) {
			as.reconcile(tx, last)
		}
		as.applyReport(tx, id, a, checkout)
		as.reconcile(tx, id)
		if a.Wakes || last != id {
			as.cfg.Inboxes.RequestTurn(tx, id)
		}
		s, _ := catalog.Load(tx, id)
		return api.AttachAnswer{
			Session: as.cfg.Describe(tx, s), Token: s.Token, Wakeable: statusOf(tx, id).wakeable(),
			Open: as.openLetter(tx, id), Waiting: waitingBylines(tx, id),
		}, nil
	})
}

// sessionFor returns the id of a's session. A new one is closed until a presence keeps it open.
func (as *Sessions) sessionFor(tx *store.Tx, a api.AttachRequest) string {
	var last string
	if h := processOf(tx, a.Process); h.Program == a.Program && catalog.Exists(tx, h.Session) {
		last = h.Session
	}
	key := conversationKey(a.Program, a.Conversation)
	id, _ := store.Get[string](tx, key)
	if !catalog.Exists(tx, id) { // the conversation of a deleted session starts afresh
		id = ""
	}
	switch {
	case a.Follows && last != "":
		return last
	case id != "", a.Conversation == "":
		return id
	case a.Continues && last != "":
		id = last
	default:
		s := catalog.Session{ID: api.SessionID.New(), Title: plainTitle(a.Program), Program: a.Program, Closed: true}
		id = s.ID
		catalog.Add(tx, &s)
		tx.Put(statuses.Str(id), status{Unnamed: true, ClosedAt: s.Created.Unix()})
	}
	tx.Put(key, id)
	return id
}

// applyReport records what a program says. A title or an archiving counts only when the program has changed it, so
// that a repeated report doesn't undo what the person did here.
func (as *Sessions) applyReport(tx *store.Tx, id string, a api.AttachRequest, checkout string) {
	was, title := statusOf(tx, id), fitTitle(a.Title)
	s, _ := catalog.Load(tx, id)
	if workspace := filepath.Clean(a.Workspace); a.Workspace != "" && (workspace != s.Workspace || checkout != s.Checkout) {
		s.Workspace, s.Checkout = workspace, checkout
		catalog.Save(tx, s)
	}
	if title != "" && title != was.Title {
		catalog.Retitle(tx, &s, title)
	}
	archiving := a.Archived != nil && *a.Archived != was.Archived
	if archiving {
		as.cfg.Archive(tx, s, *a.Archived)
	}
	if a.State != was.State && (a.State == api.SessionRunning || was.State == api.SessionRunning && a.State != "") {
		catalog.ChangeActivity(tx, id, func(*catalog.Activity) {})
	}
	conversation := was.Conversation
	if a.Conversation != "" && (!a.Follows || conversation == "") {
		conversation = digest.Of(a.Conversation)
	}
	if conversation != was.Conversation {
		catalog.NoteForgetting(tx, id)
	}
	changeStatus(tx, id, func(now *status) {
		now.Conversation = conversation
		now.Title, now.Unnamed = cmp.Or(title, now.Title), now.Unnamed && title == ""
		now.Archived = now.Archived != archiving
		now.State = cmp.Or(a.State, now.State)
		now.ReportsTyping = now.ReportsTyping || a.ReportsTyping
		now.WhyNoWake = cmp.Or(inbox.CleanDetail(a.WhyNoWake), now.WhyNoWake)
	})
}

// fitTitle makes a name of a program's title, which a model may have written. It may be empty.
func fitTitle(title string) string {
	words := strings.FieldsFunc(usertext.Excerpt(title, 8*api.MaxName), func(r rune) bool { return r == ' ' || usertext.IsControl(r) })
	runes := []rune(strings.Join(words, " "))
	title, _ = naming.Clean("title", string(runes[:min(len(runes), api.MaxName)]))
	return title
}

func plainTitle(program api.Program) string { return strings.TrimSuffix(string(program), "-code") }

// freeTitle returns a title that no other open session has: the present one, if it can.
func freeTitle(tx *store.Tx, s catalog.Session) string {
	taken := func(title string) bool {
		return slices.ContainsFunc(catalog.WithTitle(tx, title), func(other catalog.Session) bool {
			return other.ID != s.ID && !other.Closed && !other.Archived
		})
	}
	if !taken(s.Title) {
		return s.Title
	}
	title := plainTitle(s.Program)
	for n := 2; taken(title); n++ {
		title = fmt.Sprintf("%s-%d", plainTitle(s.Program), n)
	}
	return title
}
