package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dshnode/bridge/rule"
	"dshnode/node/api"
	"dshnode/node/invite"
	"dshnode/node/naming"
	"dshnode/node/usertext"
	"dshnode/node/workers"
)

// Write is a change that an agent has asked for and may not make unasked. Exactly one of the
// fields after Room is set.
type Write struct {
	Threads api.Threads      `json:"threads,omitempty"` // those of the guest for whom the agent worked when it asked
	Room    string           `json:"room,omitempty"`
	Post    *api.Post        `json:"post,omitempty"`
	Invite  *api.Invitation  `json:"invite,omitempty"`
	Step    *api.TaskRequest `json:"step,omitempty"`
	Remove  string           `json:"remove,omitempty"`
	Create  *api.Naming      `json:"create,omitempty"`
	Send    *api.Send        `json:"send,omitempty"`
	Start   *Start           `json:"start,omitempty"`
	Stop    *workers.Stop    `json:"stop,omitempty"`
}

// Start is a request for a worker and, once it is pinned, its plan.
type Start struct {
	Asked api.NewWorker `json:"asked,omitzero"`
	Plan  workers.Plan  `json:"plan,omitzero"`
}

// attach returns the part of the request that says which files go with it.
func (w Write) attach() *api.Attach {
	switch {
	case w.Post != nil:
		return &w.Post.Attach
	case w.Step != nil:
		return &w.Step.Attach
	case w.Send != nil:
		return &w.Send.Attach
	}
	return &api.Attach{}
}

// namesFiles reports whether it has files that are yet to be read.
func (w Write) namesFiles() bool { return len(w.attach().Paths) > 0 || w.attach().Changes }

// reports is true of a step with which an assignee is rid of a task.
func (w Write) reports() bool {
	return w.Step != nil && slices.Contains([]api.TaskAction{api.Finish, api.Fail, api.Decline, api.Hand}, w.Step.Action)
}

// checkContent counts the files that are yet to be read.
func (w Write) checkContent(c api.Content) error {
	if c.IsEmpty() && w.namesFiles() {
		return nil
	}
	return c.Check()
}

// check refuses what is wrong whatever the node holds, and so bounds what is stored.
func (w Write) check() error {
	given := func(what, name string) (err error) {
		if name != "" {
			_, err = naming.Clean(what, name)
		}
		return err
	}
	err := cmp.Or(given("room's name", w.Room), given("member's name", w.Remove))
	switch {
	case len(w.attach().Uploads) > 0:
		return api.Errorf(api.Forbidden, "an agent may not name uploads; give the files' `paths`, or `changes`")
	case w.Post != nil && len(w.Post.Mentions) > api.MaxMembers:
		return api.Errorf(api.Limit, "a message can have at most %d mentions; use `all`", api.MaxMembers)
	case w.Post != nil:
		for _, ref := range w.Post.Mentions {
			err = cmp.Or(err, given("mention", strings.TrimPrefix(ref, "@")))
		}
		return cmp.Or(err, w.checkContent(w.Post.Content()), api.CheckKey(w.Post.Key), given("id to reply to", w.Post.ReplyTo))
	case w.Step != nil:
		if w.Step.Action = cmp.Or(w.Step.Action, api.Offer); !w.Step.Content().IsEmpty() || w.Step.Action == api.Offer {
			err = cmp.Or(err, w.checkContent(w.Step.Content()))
		}
		return cmp.Or(err, api.CheckKey(w.Step.Key), given("step", string(w.Step.Action)), given("task's id", w.Step.Task),
			given("member's name", strings.TrimPrefix(w.Step.To, "@")))
	case w.Invite != nil:
		return cmp.Or(invite.Check(*w.Invite), err, given("session's title", w.Invite.Session), given("peer's name", w.Invite.Peer), given("alias", w.Invite.Alias))
	case w.Start != nil:
		return workers.Check(w.Start.Asked)
	case w.Stop != nil:
		return cmp.Or(given("session's title", w.Stop.Worker), given("message's id", w.Stop.Message))
	case w.Create != nil:
		w.Create.Name, err = naming.Clean("room name", w.Create.Name)
	case w.Send != nil:
		_, err = naming.Clean("recipient", w.Send.To)
		return cmp.Or(err, w.checkContent(w.Send.Content()), api.CheckKey(w.Send.Key), given("peer's name", w.Send.Peer), given("mode", string(w.Send.Mode)))
	}
	return err
}

// identity is the same for a request and its repeat. It leaves out the key, which a client makes
// up afresh each time.
func (w Write) identity() string {
	parts := []string{w.capability(), usertext.Fold(w.Room), usertext.Fold(w.Remove)}
	switch {
	case w.Post != nil:
		parts = append(append(parts, w.Post.Text, w.Post.ReplyTo), w.Post.Mentions...)
	case w.Step != nil:
		parts = append(parts, string(w.Step.Action), w.Step.Task, usertext.Fold(w.Step.To), w.Step.Text)
	case w.Invite != nil:
		parts = append(parts, usertext.Fold(w.Invite.Session), usertext.Fold(w.Invite.Peer), w.Invite.Alias)
	case w.Start != nil:
		n := w.Start.Asked
		parts = append(parts, usertext.Fold(n.Title), usertext.Fold(n.Preset), usertext.Fold(n.Room), n.Task)
	case w.Stop != nil:
		parts = append(parts, usertext.Fold(w.Stop.Worker), w.Stop.Message, fmt.Sprint(w.Stop.Cancel, w.Stop.Archive))
	case w.Create != nil:
		parts = append(parts, usertext.Fold(w.Create.Name))
	case w.Send != nil:
		parts = append(parts, usertext.Fold(w.Send.To), usertext.Fold(w.Send.Peer), string(w.Send.Mode), w.Send.Text)
	}
	if w.Post != nil && w.Post.Now || w.Send != nil && w.Send.Now {
		parts[0] += " now"
	}
	if w.Threads != "" { // two jobs may get the same answer
		parts[0] += " for " + w.Threads.Newest()
	}
	for _, f := range w.attach().Files() {
		parts[0] += "/" + f.Name + "/" + f.SHA256 // no name has a slash
	}
	return api.ApprovalID.Derive(parts...)
}

func (w Write) capability() string {
	switch {
	case len(w.attach().Uploads) > 0:
		return "send files"
	case w.Threads != "" && (w.Post != nil || w.Step != nil):
		return "go beyond a guest's thread"
	case w.Post != nil:
		return "post in another room"
	case w.Step != nil:
		return "act on a task in another room"
	case w.Invite != nil:
		return "add a member to a room"
	case w.Start != nil:
		return rule.StartWorker
	case w.Stop != nil:
		return "stop a worker"
	case w.Create != nil:
		return "create a room"
	case w.Send != nil:
		return "send a direct message"
	}
	return "leave a room"
}
