// Package catalog owns the records of a node's sessions, managed and attached alike, and is the one place that
// finds a session by its id, its title or its token. It keeps nothing in memory.
package catalog

import (
	"crypto/rand"
	"iter"
	"time"

	"dshnode/bridge/internal/digest"
	"dshnode/bridge/trust"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

const (
	sessions   = store.Key("b/session/")  // id → session
	activities = store.Key("b/activity/") // id → activity
	tokens     = store.Key("b/token/")    // a token's digest → session id
)

// Session is the part of a session's record that turns don't change, so that scans of the catalog
// meet few old versions.
type Session struct {
	ID         string    `json:"id"`
	Title      string    `json:"title"`
	Workspace  string    `json:"workspace"`
	Preset     string    `json:"preset,omitempty"`
	Parent     string    `json:"parent,omitempty"`
	Engine     string    `json:"engine"`
	Model      string    `json:"model,omitempty"`
	ModelNamed bool      `json:"modelNamed,omitempty"` // by the user, so it stays when the preset changes
	Command    []string  `json:"command,omitempty"`
	Reply      bool      `json:"reply,omitempty"`
	Token      string    `json:"token"`
	Created    time.Time `json:"created"`
	Archived   bool      `json:"archived,omitempty"`

	Manager  string `json:"manager,omitempty"`  // the id of the peer that made it, if one did
	Checkout string `json:"checkout,omitempty"` // the top of the Git checkout that its workspace was last seen in

	Worktree  worktree.Tree `json:"worktree,omitzero"`   // if the node made its workspace
	Lead      string        `json:"lead,omitempty"`      // the session that started it as a worker
	MaxTokens int64         `json:"maxTokens,omitempty"` // for it and its workers together
	Exhausted time.Time     `json:"exhausted,omitzero"`  // when they had spent that many, which pauses them all

	Request   string      `json:"request,omitempty"` // a digest of what its lead asked for, by which a repeat is known
	Inherited Inheritance `json:"inherited,omitzero"`

	Program api.Program `json:"program,omitempty"` // where an attached session lives
	Closed  bool        `json:"closed,omitempty"`
}

// Inheritance is what confined a worker's lead when it asked for the worker.
type Inheritance struct {
	Origins []trust.Origin `json:"origins,omitempty"`
	// It confines every turn on these two messages, retries too: the one of the worker's first turn, and its task.
	First string `json:"first,omitempty"`
	Task  string `json:"task,omitempty"`
}

// Attached reports whether the session lives in another program. If not, it is managed: the node runs it.
func (s Session) Attached() bool { return s.Program != "" }

// Names implements naming.Named.
func (s Session) Names() (id, name string) { return s.ID, s.Title }

// Add stores a new session, and gives it its token.
func Add(tx *store.Tx, s *Session) {
	s.Token, s.Created = rand.Text(), time.Now().UTC()
	Save(tx, *s)
	indexToken(tx, *s)
	worktree.Claim(tx, s.Worktree)
}

func indexToken(tx *store.Tx, s Session) { tx.Put(tokens.Str(digest.Of(s.Token)), s.ID) }

// WithToken returns the id of the session that a token belongs to.
func WithToken(tx *store.Tx, token string) (id string, ok bool) {
	return store.Get[string](tx, tokens.Str(digest.Of(token)))
}

// Load returns the session with this id.
func Load(tx *store.Tx, id string) (Session, bool) {
	if !api.SessionID.Valid(id) {
		return Session{}, false
	}
	return store.Get[Session](tx, sessions.Str(id))
}

// Save stores a change of a session. For a change of its title, use Retitle.
func Save(tx *store.Tx, s Session) {
	indexCheckout(tx, s)
	tx.Put(sessions.Str(s.ID), s)
	tx.Put(titled(s.Title).Str(s.ID), true)
	tx.Notify(api.TopicSession, s.ID)
}

// Retitle gives a session another title, and saves it.
func Retitle(tx *store.Tx, s *Session, title string) {
	tx.Delete(titled(s.Title).Str(s.ID))
	s.Title = title
	Save(tx, *s)
}

// All returns every session, in the order of their ids.
func All(tx *store.Tx) []Session { return store.All[Session](tx, sessions) }

// From yields the sessions in the order of their ids, from first on.
func From(tx *store.Tx, first string) iter.Seq[Session] {
	return func(yield func(Session) bool) {
		for _, s := range store.Scan[Session](tx, store.Range{Prefix: sessions, From: store.Key(first)}) {
			if !yield(s) {
				return
			}
		}
	}
}

// Author returns who, on the node self, as the author of a message. An archived session may speak only until
// its last turn ends.
func Author(tx *store.Tx, self api.NodeRef, who api.Caller) (api.Member, error) {
	if !who.IsAgent() {
		return self.Person(), nil
	}
	s, err := Lookup(tx, who.Session, api.LookupID, PreferActive)
	if err == nil && s.Archived && ActivityOf(tx, s.ID).Running == 0 {
		err = api.Errorf(api.Forbidden, "the session %q is archived and can't speak; see `dshnode session unarchive`", s.Title)
	}
	return api.Member{ID: s.ID, Alias: s.Title, Kind: api.KindSession, Node: self, State: api.MemberActive}, err
}

// IsName reports whether a title from a peer is one that naming.Clean would leave as it is.
func IsName(name string) bool {
	clean, err := naming.Clean("name", name)
	return err == nil && clean == name
}
