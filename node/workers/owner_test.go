package workers_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

var late = api.NewWorker{Title: "w", Room: "far", Task: "the late task"}

// joinFar puts the lead in birch's room "far".
func (s *stage) joinFar() {
	must.Get(s.birch.Client.CreateRoom(s.ctx, "far"))(s)
	must.Get(s.birch.Client.Invite(s.ctx, "far", api.Invitation{Peer: "alder", Session: s.lead.ID}))(s)
	s.eventually("the lead to be in the room", func() bool {
		room, _ := s.person.Room(s.ctx, "far")
		return slices.ContainsFunc(room.Members, func(m api.Member) bool { return m.ID == s.lead.ID })
	})
}

// queued cuts the line to birch, and starts a worker in its room. The lead's turn goes on.
func (s *stage) queued() (turn, api.Worker) {
	s.Helper()
	s.joinFar()
	s.alder.Partition(s.birch)
	s.eventually("birch to be away", func() bool { return must.Get(s.person.Peers(s.ctx))(s)[0].State != api.Online })
	lead := s.wake()
	w := s.start(lead, late)
	if !w.Queued {
		s.Fatalf("without the owner it is %+v", w)
	}
	return lead, w
}

// wantOneTask has the worker do its task, and checks that the lead hears of that and that the room has no other.
func (s *stage) wantOneTask(w api.Worker) {
	s.Helper()
	worker := s.turnOf(w.ID)
	s.contains(worker.Prompt, w.Task)
	must.Get(worker.Step(s.ctx, w.Room.ID, api.TaskRequest{Action: api.Finish, Task: w.Task, Text: "all done"}))(s)
	s.contains(s.turnOf(s.lead.ID).Prompt, "all done")
	if page := must.Get(s.person.Tasks(s.ctx, w.Room.ID, 0))(s); len(page.Tasks) != 1 {
		s.Fatalf("the tasks are %+v", page.Tasks)
	}
	s.wantWorktrees(1)
}

func (s *stage) awaitTask(w api.Worker, state api.TaskState) (task api.Task) {
	s.Helper()
	s.eventually(fmt.Sprint("the task to be ", state), func() bool {
		task, _ = s.person.Task(s.ctx, w.Room.ID, w.Task, api.Follow{})
		return task.State == state && !task.Queued
	})
	return task
}

func TestALeadHearsOfATaskThatItsQueuedWorkerWillNeverGet(t *testing.T) {
	t.Parallel()
	for reason, happen := range map[string]func(*stage, api.Worker){
		"could not join its room": func(s *stage, _ api.Worker) {
			must.OK(s, s.birch.Client.DeleteRoom(s.ctx, "far"))
			s.alder.Heal(s.birch)
		},
		"could not be offered its task": func(s *stage, _ api.Worker) {
			must.Get(s.birch.Client.RemoveMember(s.ctx, "far", "lead"))(s)
			s.alder.Heal(s.birch)
		},
		"was archived": func(s *stage, w api.Worker) { must.Get(s.person.ArchiveSession(s.ctx, w.ID, true))(s) },
		"was deleted":  func(s *stage, w api.Worker) { must.Get(s.person.DeleteSession(s.ctx, w.ID))(s) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newStage(t, "", api.GrantWake)
			lead, w := s.queued()
			lead.end()
			happen(s, w)
			s.contains(s.turnOf(s.lead.ID).Prompt, "has stalled", `the agent "w"`, reason)
		})
	}
}

func TestThePersonHearsOfADroppedTaskIfItsLeadCannot(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	_, w := s.queued()
	must.Get(s.person.DismissSession(s.ctx, s.lead.ID))(t)
	must.OK(t, s.birch.Client.DeleteRoom(s.ctx, "far"))
	s.alder.Heal(s.birch)
	s.eventually("the inbox to tell of it", func() bool {
		items := must.Get(s.person.Inbox(s.ctx, api.Follow{}))(t).Items
		return slices.ContainsFunc(items, func(it api.InboxItem) bool { return it.Message == w.Task && it.State == api.Dropped })
	})
}

func TestALeadCancelsTheTaskOfAQueuedWorker(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	lead, w := s.queued()
	must.Get(lead.Step(s.ctx, "far", api.TaskRequest{Action: api.Cancel, Task: w.Task}))(t)
	s.alder.Heal(s.birch)
	s.awaitTask(w, api.TaskCancelled)
	must.Get(s.birch.Client.Post(s.ctx, "far", api.Post{Text: "welcome", Mentions: []string{"w"}}))(t)
	s.contains(s.turnOf(w.ID).Prompt, "welcome")
	if room := must.Get(s.person.Room(s.ctx, "far"))(t); room.Refused > 0 {
		t.Fatalf("a post is shown as refused: %+v", room)
	}
}

func TestAQueuedWorkerThatItsLeadArchivesCanBeAskedForAgain(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	lead, first := s.queued()
	must.Get(lead.DismissSession(s.ctx, first.ID))(t)
	must.Get(s.person.DeleteSession(s.ctx, first.ID))(t)
	w := must.Get(lead.NewWorker(s.ctx, late))(t)
	lead.end()
	s.alder.Heal(s.birch)
	s.wantOneTask(w) // and so no notice of its own doing comes first
}

func TestARequestOutlastsALineThatFallsSilent(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	s.joinFar()
	lead := s.wake()
	ctx, giveUp := context.WithCancel(s.ctx)
	ask(ctx, lead, late)
	q := s.approvals(1)[0]
	s.birch.PartitionWhile(s.alder, func() bool { return true })
	must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	s.workers(1)
	giveUp()
	s.alder.Partition(s.birch)
	w := must.Get(lead.NewWorker(s.ctx, late))(t)
	lead.end()
	s.alder.Heal(s.birch)
	s.wantOneTask(w)
}

// freeze begins to move a room, and cuts the line while it is being copied.
func (s *stage) freeze(room string, from, to *testnet.Node) {
	copying := func() bool {
		r, _ := from.Client.Room(s.ctx, room)
		return r.Transfer != nil && r.Transfer.State == api.TransferCopying
	}
	from.PartitionWhile(to, copying)
	must.Get(from.Client.Transfer(s.ctx, room, to.Name))(s)
	s.eventually("the freeze", copying)
	from.Partition(to)
}

func TestAWorkerFollowsItsRoomThroughATransfer(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"away", "called off", "here"} {
		t.Run(how, func(t *testing.T) {
			s := newStage(t, "", api.GrantWake, api.GrantManage)
			n, from, to := api.NewWorker{Title: "w", Room: "team", Task: "work"}, s.alder, s.birch
			if how == "here" {
				s.joinFar()
				n.Room, from, to = "far", to, from
			}
			lead := s.wake()
			result := ask(s.ctx, lead, n)
			q := s.approvals(1)[0]
			s.freeze(n.Room, from, to)
			must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
			w := must.Get(result())(t)
			if !w.Queued {
				t.Fatalf("in a frozen room it is %+v", w)
			}
			lead.end()
			if how == "called off" {
				must.Get(s.person.AbortTransfer(s.ctx, n.Room))(t)
			} else {
				from.Heal(to)
			}
			s.wantOneTask(w)
		})
	}
}

func TestARuleAndARunningWorkerOutlastATransfer(t *testing.T) {
	s := newStage(t, "", api.GrantWake, api.GrantManage)
	lead := s.wake()
	first := s.start(lead, api.NewWorker{Title: "first", Room: "team", Task: "work"})
	worker := s.turnOf(first.ID)
	must.Get(s.person.AwaitTransfer(s.ctx, must.Get(s.person.Transfer(s.ctx, "team", "birch"))(t), func(api.Transfer) {}))(t)
	second := must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "second", Room: "team", Task: "work"}))(t)
	s.contains(s.turnOf(second.ID).Prompt, second.Task)
	lead.end()
	must.Get(worker.Step(s.ctx, "team", api.TaskRequest{Action: api.Finish, Task: first.Task, Text: "all done"}))(t)
	s.contains(s.turnOf(s.lead.ID).Prompt, "all done")
}

func TestAWorkerJoinsTheRoomOfAnOwnerWithNoGrants(t *testing.T) {
	s := newStage(t, "")
	s.joinFar()
	must.Get(s.person.Decide(s.ctx, s.approvals(1)[0].ID, true))(t)
	lead := s.wake()
	result := ask(s.ctx, lead, late)
	q := s.approvals(1)[0]
	s.contains(q.Detail, "is shared")
	must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	w := must.Get(result())(t)
	lead.end()
	s.wantOneTask(w)
}
