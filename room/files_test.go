package room

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// peopleLinked gives a room "r" owned by alder, with birch's person in it.
func peopleLinked(net *network, tune ...func(*Config)) (alder, birch *host) {
	alder, birch, _ = linked(net, tune...)
	alder.invite(birch, nil)
	return alder, birch
}

func TestAWithdrawalErasesFilesThatATransferHasPinned(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net, func(c *Config) { c.CacheSize = 1 })
		birch.obey(alder)
		posts := []api.Message{alder.sendFiles("a"), alder.sendFiles("b"), alder.sendFiles("c"), alder.sendFiles("d")}
		alder.say("this is all that birch has cached")
		slices.SortFunc(posts, func(a, b api.Message) int { return strings.Compare(a.ID, b.ID) }) // as they are copied
		copied, moving, waiting, stands := posts[0], posts[1], posts[2], posts[3]
		net.stall(moving.Files[0])
		alder.transfer(birch)
		equal(t, birch.onDisk(), copied.Files[0].Name)

		for _, m := range []api.Message{copied, waiting} {
			must.Get(alder.Withdraw(t.Context(), me, "r", m.ID))(t)
		}
		equal(t, birch.onDisk(), "")
		goOn := net.stall(stands.Files[0])
		must.Get(alder.Withdraw(t.Context(), me, "r", moving.ID))(t)
		equal(t, birch.recorded(), 1)
		equal(t, birch.show().Role == api.Owner, false)

		goOn()
		equal(t, birch.show().Role, api.Owner)
		equal(t, birch.onDisk(), stands.Files[0].Name)
	})
}

func TestAQueuedWithdrawalErasesFilesThatATransferHasPinned(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		birch.obey(alder)
		posted, stands := birch.sendFiles("posted"), birch.sendFiles("stands")
		goOn := net.stall(alder.sendFiles("slow").Files[0])
		alder.transfer(birch)
		equal(t, birch.onDisk(), "posted stands")
		alder.stop()
		for _, m := range []api.Message{posted, birch.sendFiles("unsent")} {
			equal(t, must.Get(birch.Withdraw(t.Context(), me, "r", m.ID))(t).State, api.Queued)
		}
		equal(t, birch.onDisk(), "stands")

		alder.start()
		goOn()
		equal(t, birch.show().Role, api.Owner)
		equal(t, birch.outcome(posted).Message.State, api.Withdrawn)
		equal(t, birch.outcome(stands).Message.State, api.Committed)
		equal(t, birch.onDisk(), "slow stands")
	})
}

func TestAFormerOwnerErasesWhatItWithdrawsBeforeTheNewOneConfirms(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		birch.obey(alder)
		m, _ := alder.sendFiles("regret"), alder.sendFiles("stands")
		net.setMeddle(func(method string, _ any) error {
			if method == methodHandover {
				return api.Errorf(api.Unanswered, "the answer was lost")
			}
			return nil
		})
		alder.transfer(birch)
		equal(t, alder.show().Transfer.State, api.TransferMoved)
		birch.stop()
		equal(t, must.Get(alder.Withdraw(t.Context(), me, "r", m.ID))(t).State, api.Queued)
		equal(t, alder.onDisk(), "stands")

		net.setMeddle(nil)
		birch.start()
		settle()
		equal(t, birch.onDisk(), "stands")
	})
}

func TestATransferKeepsTheFilesOfAStepWhoseOfferIsWithdrawn(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net, func(c *Config) { c.CacheSize = 1 })
		birch.obey(alder)
		local := alder.add("local")
		task := must.Get(alder.Step(t.Context(), me, "r", api.TaskRequest{Action: api.Offer, To: "local", Attach: alder.attach("offer")}))(t)
		hand := api.TaskRequest{Action: api.Hand, Task: task.ID, To: "bot", Attach: alder.attach("note")}
		must.Get(alder.Step(t.Context(), api.Caller{Session: local.ID}, "r", hand))(t)
		alder.say("this is all that birch has cached")
		goOn := make(chan struct{})
		net.setMeddle(func(method string, _ any) error {
			if method == methodCopyFiles {
				<-goOn
			}
			return nil
		})
		alder.transfer(birch)
		before := birch.onDisk()
		must.Get(alder.Withdraw(t.Context(), me, "r", task.ID))(t)
		after := birch.onDisk()
		close(goOn)
		settle()
		equal(t, fmt.Sprint(before, ", ", after, ", ", birch.onDisk(), ", ", birch.show().Role), "note offer, note, note, owner")
	})
}

func TestATransferCopiesWhatIsLeftOfAMessagesFiles(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		birch.obey(alder)
		m := alder.sendFiles("first", "lost", "third")
		must.OK(t, os.Remove(alder.cfg.Files.Path(files.Ref{Scope: alder.show().ID, Message: m.ID}, m.Files[1])))
		alder.transfer(birch)
		settle()
		equal(t, birch.show().Role, api.Owner)
		equal(t, birch.onDisk(), "first third")
	})
}

func TestATransferPinsNothingUntilItIsAllowed(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		m := alder.sendFiles("a")
		ref := files.Ref{Scope: alder.show().ID, Message: m.ID}
		need := func() files.Need {
			return must.Get(store.Read(birch.store, func(tx *store.Tx) (files.Need, error) { return birch.NeedFiles(tx, ref), nil }))(t)
		}
		net.stall(m.Files[0])
		alder.transfer(birch)
		equal(t, alder.show().Transfer.State, api.TransferHeld)
		equal(t, strings.Contains(must.Get(birch.book.List())(t)[0].Detail, "messages and 1 B of files"), true)
		equal(t, need(), files.Cached)
		birch.decide(true)
		equal(t, need(), files.Pinned)
	})
}

func TestAPostThatItsOwnNodeRefusesLeavesNoFilesOnTheOwner(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		// The link's sender is kept busy, so that the files have arrived before it looks at their post.
		goOn := make(chan struct{})
		net.setMeddle(func(method string, _ any) error {
			if method == methodPush {
				<-goOn
			}
			return nil
		})
		go func() { _, _ = birch.try(me, api.Post{Text: "ahead"}) }()
		alder.show()
		refusal := make(chan error)
		go func() {
			_, err := birch.try(me, api.Post{Mentions: []string{"nobody"}, Attach: birch.attach("a")})
			refusal <- err
		}()
		arrived := alder.onDisk()
		close(goOn)
		err := <-refusal
		equal(t, arrived, "a")
		equal(t, api.CodeOf(err), api.NotFound)
		equal(t, strings.Contains(err.Error(), "away"), false)
		equal(t, alder.onDisk()+birch.onDisk(), "")
		equal(t, alder.recorded(), 0)
	})
}

func TestARefusedRepeatSparesTheFilesOfTheQueuedPost(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		post := api.Post{Key: "k", Attach: birch.attach("first", "slow")}
		goOn := net.stall(post.Uploads[1].File)
		equal(t, must.Get(birch.try(me, post))(t).State, api.Queued)
		equal(t, codeOf(birch.try(me, api.Post{Key: "k", Attach: birch.attach("other")})), api.Conflict)
		equal(t, alder.onDisk(), "first")
		equal(t, birch.onDisk(), "first slow")
		net.setOnFetch(func(_ context.Context, req fileRequest) error {
			t.Errorf("%s was asked for again", req.SHA256)
			return nil
		})
		goOn()
		equal(t, texts(alder.read(api.Read{}).Messages), "[:committed]")
		equal(t, alder.onDisk(), "first slow")
	})
}

func TestAPostIsNotQueuedWithoutItsFiles(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		_, birch := peopleLinked(net)
		id, s := birch.show().ID, submission{Author: birch.id, Key: "k", Content: api.Content{Files: birch.attach("mine").Files()}}
		must.OK(t, birch.cfg.Files.Claim(t.Context(), files.Ref{Scope: id, Message: s.id(id)}, birch.attach("a rival's").Uploads))
		equal(t, codeOf(birch.route(t.Context(), id, s)), api.Conflict)
	})
}

func TestAnOwnerWhoseDiskFillsKeepsNoneOfAPostsFiles(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		post, full := api.Post{Attach: birch.attach("fits", "too much")}, make(chan struct{})
		net.setOnFetch(func(_ context.Context, req fileRequest) error {
			if req.SHA256 == post.Uploads[0].SHA256 {
				return nil
			}
			<-full
			return api.Errorf(api.DiskFull, "the disk is full")
		})
		m := must.Get(birch.try(me, post))(t)
		before := alder.onDisk()
		close(full)
		equal(t, before, "fits")
		equal(t, birch.outcome(m).Message.State, api.Refused)
		equal(t, alder.onDisk(), "")
	})
}

func TestOnlyChangesOfMembersWaitBehindOneThatWaitsForFiles(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.invite(birch, nil)
		other := birch.add("other")
		regret, members := birch.say("regret"), len(alder.show().Members)
		post := api.Post{Text: "last words", Attach: birch.attach("slow")}
		goOn := net.stall(post.Uploads[0].File)
		must.Get(birch.try(api.Caller{Session: bot.ID}, post))(t)
		for _, s := range []api.Session{bot, other} {
			must.Get(birch.Remove(t.Context(), me, "r", s.ID))(t)
		}
		equal(t, must.Get(birch.Withdraw(t.Context(), me, "r", regret.ID))(t).State, api.Withdrawn)
		equal(t, len(alder.show().Members), members)

		goOn()
		equal(t, texts(alder.read(api.Read{}).Messages), "[:withdrawn last words:committed]")
		equal(t, len(alder.show().Members), members-2)
	})
}

func TestWhoeverWaitsForAPostHearsThatItWasWithdrawnFromTheOutbox(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		post := api.Post{Key: "k", Attach: birch.attach("slow")}
		goOn := net.stall(post.Uploads[0].File)
		id, answer := api.PostID(birch.show().ID, birch.id, post.Key), make(chan api.Message)
		go func() { m, _ := birch.try(me, post); answer <- m }()
		equal(t, birch.onDisk(), "slow")
		must.Get(birch.Withdraw(t.Context(), me, "r", id))(t)
		m := <-answer
		equal(t, m.State, api.Withdrawn)
		equal(t, birch.outcome(m).Message.State, api.Withdrawn)

		offer := must.Get(birch.Step(t.Context(), me, "r", api.TaskRequest{To: "alder", Attach: birch.attach("slow")}))(t)
		alder.stop()
		must.Get(birch.Withdraw(t.Context(), me, "r", offer.ID))(t)
		_, err := birch.Task(t.Context(), me, "r", offer.ID, api.Follow{})
		equal(t, strings.Contains(fmt.Sprint(err), "was withdrawn"), true)

		alder.start()
		post.Attach = birch.attach("slow")
		equal(t, must.Get(birch.try(me, post))(t).State, api.Queued)
		goOn()
		equal(t, birch.outcome(m).Message.State, api.Committed)
	})
}

func TestADigestAloneFetchesNothing(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		cedar, stranger := net.host("cedar"), net.host("stranger")
		alder.invite(cedar, nil)
		m, other := birch.sendFiles("secret"), alder.sendFiles("other")
		must.Get(alder.Create(me, "private"))(t)
		private := must.Get(alder.Post(t.Context(), me, "private", api.Post{Attach: alder.attach("private")}))(t)
		fetch := func(by, from *host, c credential, message string, f api.File) string {
			var got strings.Builder
			err := by.Fetch(t.Context(), from.id, methodFile, fileRequest{credential: c, Message: message, SHA256: f.SHA256}, f.Size, &got)
			return got.String() + string(api.CodeOf(err))
		}
		wrong := birch.pass()
		wrong.Capability = "wrong"
		equal(t, fetch(cedar, alder, cedar.pass(), m.ID, m.Files[0]), "secret")
		equal(t, fetch(birch, alder, wrong, m.ID, m.Files[0]), string(api.Revoked))
		equal(t, fetch(stranger, alder, birch.pass(), m.ID, m.Files[0]), string(api.Revoked))
		equal(t, fetch(cedar, alder, cedar.pass(), other.ID, m.Files[0]), string(api.NotFound))
		equal(t, fetch(cedar, alder, cedar.pass(), private.ID, private.Files[0]), string(api.NotFound))

		// A link gives its copy only to the room's owner.
		equal(t, fetch(alder, birch, birch.pass(), m.ID, m.Files[0]), "secret")
		equal(t, strings.Contains(fetch(alder, birch, wrong, m.ID, m.Files[0]), "secret"), false)
		equal(t, strings.Contains(fetch(cedar, birch, birch.pass(), m.ID, m.Files[0]), "secret"), false)
	})
}

func TestAnOwnerCommitsNoPostWithoutItsFilesAndIsOfferedThemAgain(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder, birch := peopleLinked(net)
		post, id := api.Post{Key: "k", Attach: birch.attach("log")}, alder.show().ID
		var offers atomic.Int32
		net.setMeddle(func(method string, _ any) error {
			if method == methodFiles && offers.Add(1) == 1 { // the owner loses them before the post comes
				ref := files.Ref{Scope: id, Message: api.PostID(id, birch.id, post.Key)}
				defer time.Sleep(time.Millisecond) // in which the erasure is carried out
				return alder.store.Update(func(tx *store.Tx) error { alder.cfg.Files.Erase(tx, ref); return nil })
			}
			return nil
		})
		m := must.Get(birch.try(me, post))(t)
		settle()
		equal(t, birch.outcome(m).Message.State, api.Committed)
		equal(t, alder.onDisk(), "log")
		equal(t, offers.Load(), 2)
	})
}
