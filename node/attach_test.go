package node

import (
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func shellIn(t *testing.T, dir, script string) {
	t.Helper()
	cmd := osexec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

const newRepository = "git init -q; echo old > gone.txt; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first; "

func paths(list ...string) api.Attach { return api.Attach{Paths: list} }

func (f fixture) fileText(t *testing.T, room string, m api.Message, name string) string {
	t.Helper()
	body := must.Get(f.person.OpenFile(t.Context(), room, m.ID, name))(t)
	defer body.Close()
	return string(must.Get(io.ReadAll(body))(t))
}

func (f fixture) lastMessage(t *testing.T, room string) api.Message {
	return must.Get(f.person.Read(t.Context(), room, api.Read{Limit: 1}))(t).Messages[0]
}

// leftovers counts the uploads and scratch files on the disk.
func (f fixture) leftovers() int {
	uploads, _ := os.ReadDir(filepath.Join(f.dir, home.FilesDir, "uploads"))
	scratch, _ := os.ReadDir(filepath.Join(f.dir, home.ScratchDir))
	return len(uploads) + len(scratch)
}

// attacher is an agent that is not confined, in the room "own".
func (f fixture) attacher(t *testing.T) (api.Session, *client.Client) {
	s, token := f.agent(t, "agent")
	agent := client.New(f.dir, token)
	must.Get(agent.CreateRoom(t.Context(), "own"))(t)
	return s, agent
}

func TestAnAgentAttachesItsFilesAndChanges(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	s, agent := f.attacher(t)
	shellIn(t, s.Workspace, newRepository+`mkdir a b; echo one > a/log.txt; echo two > b/LOG.txt; ln -s a/log.txt link
		echo mine > changes.patch; echo odd > 'x\y'`)
	post := api.Post{Key: "k", Attach: paths("a/log.txt", filepath.Join(s.Workspace, "b/LOG.txt"), "link", "changes.patch", `x\y`)}
	post.Changes = true
	m := must.Get(agent.Post(ctx, "own", post))(t)
	for name, want := range map[string]string{
		"log.txt": "one", "LOG-2.txt": "two", "link": "one", "changes-2.patch": "mine", "x_y": "odd", "changes.patch": "+++ b/b/LOG.txt",
	} {
		if got := f.fileText(t, "own", m, name); !strings.Contains(got, want) {
			t.Errorf("%s has %q", name, got)
		}
	}
	if again := must.Get(agent.Post(ctx, "own", post))(t); again.Seq != m.Seq || len(m.Warnings) != 1 ||
		!strings.Contains(m.Warnings[0], `"changes.patch" is attached as "changes-2.patch"`) {
		t.Errorf("first %+v, then %+v", m, again)
	}
	shellIn(t, s.Workspace, "echo other > a/log.txt")
	wantError(t, errOf(agent.Post(ctx, "own", post)), api.Conflict, "key")

	task := must.Get(agent.Step(ctx, "own", api.TaskRequest{Action: api.Offer, To: "alder", Attach: api.Attach{Changes: true}}))(t)
	if len(task.Files) != 1 || !strings.Contains(task.Warning, "no remote") {
		t.Errorf("%+v", task)
	}
	received := must.Get(agent.LocalFiles(ctx, "own", m.ID))(t)[0].Path
	if passed := must.Get(agent.Post(ctx, "own", api.Post{Attach: paths(received)}))(t); passed.Files[0] != m.Files[0] || f.leftovers() > 0 {
		t.Errorf("passed on %+v, and left %d files", passed.Files, f.leftovers())
	}
}

func TestAnAgentAttachesNothingElse(t *testing.T) {
	ctx, top := t.Context(), t.TempDir()
	shellIn(t, top, `mkdir -p work/home; echo secret > secret; cd work; printf 'files:\n  maxSize: 10\n  perMessage: 2\n' > home/config.yaml
		echo fine > fine; seq 100 > big; mkfifo fifo; ln -s ../secret out; ln -s ../missing nowhere; ln -s .. up; ln -s home/node.key key`)
	work := filepath.Join(top, "work")
	f := startWith(t, Options{Home: filepath.Join(work, "home"), Name: "alder", Listen: loopback})
	must.Get(f.person.NewSession(ctx, api.NewSession{
		Title: "agent", Workspace: work, Command: []string{"sh", "-c", `printf %s "$DSHNODE_TOKEN" > part; mv part token; exec sleep 600`},
	}))(t)
	must.Get(f.person.Send(ctx, api.Send{To: "agent", Text: "go"}))(t)
	eventually(t, "the turn", func() bool { return errOf(os.Stat(filepath.Join(work, "token"))) == nil })
	agent := client.New(f.dir, string(must.Get(os.ReadFile(filepath.Join(work, "token")))(t)))
	must.Get(agent.CreateRoom(ctx, "own"))(t)
	attach := func(with api.Attach) error { return errOf(agent.Post(ctx, "own", api.Post{Attach: with})) }
	for path, want := range map[string]struct {
		code api.Code
		says string
	}{
		"../secret": {api.Forbidden, "workspace"}, filepath.Join(top, "secret"): {api.Forbidden, "workspace"}, "../missing": {api.Forbidden, "workspace"},
		"out": {api.Forbidden, "link"}, "nowhere": {api.Forbidden, "link"}, "up/secret": {api.Forbidden, "link"},
		"home/node.key": {api.Forbidden, "home"}, "home/missing": {api.Forbidden, "home"}, "key": {api.Forbidden, "home"},
		"fifo": {api.Invalid, "regular"}, ".": {api.Invalid, "regular"}, "missing": {api.Invalid, "no such file"}, "": {api.Invalid, "empty"},
		"big": {api.Limit, "files.maxSize"},
	} {
		t.Run(path, func(t *testing.T) { wantError(t, attach(paths("fine", path)), want.code, want.says) })
	}
	wantError(t, attach(api.Attach{Paths: []string{"fine", "fine"}, Changes: true}), api.Limit, "files.perMessage")
	wantError(t, attach(api.Attach{Changes: true}), api.Invalid, "git")
	wantError(t, errOf(f.person.Post(ctx, "own", api.Post{As: "agent", Attach: paths("fine")})), api.Invalid, "only an agent")
	wantError(t, errOf(f.person.Send(ctx, api.Send{To: "agent", Attach: api.Attach{Changes: true}})), api.Invalid, "only an agent")

	theirs := api.Attach{Uploads: []api.Upload{must.Get(f.person.Upload(ctx, "theirs", 1, strings.NewReader("x")))(t)}}
	wantError(t, attach(theirs), api.Forbidden, "uploads")
	wantError(t, errOf(agent.Send(ctx, api.Send{To: "agent", Attach: theirs})), api.Forbidden, "uploads")
	if len(f.texts(t, "own")) > 0 || f.leftovers() != 1 {
		t.Errorf("posted %q, and %d files are left", f.texts(t, "own"), f.leftovers())
	}
}

func TestFilesForAStrangerWaitForThePerson(t *testing.T) {
	ctx, f, birch := t.Context(), start(t, "alder"), start(t, "birch")
	pair(t, f, birch)
	s, agent := f.attacher(t)
	must.Get(f.person.Invite(ctx, "own", api.Invitation{Peer: "birch"}))(t)
	shellIn(t, s.Workspace, newRepository+"rm gone.txt; echo first > note; ln -s note alias")
	post := func() error {
		return errOf(agent.Post(ctx, "own", api.Post{Text: "look", Attach: api.Attach{Paths: []string{"alias"}, Changes: true}}))
	}
	wantError(t, post(), api.HeldBack, "send files", "shared")
	wantError(t, post(), api.HeldBack)
	shellIn(t, s.Workspace, "echo second > note")
	wantError(t, post(), api.HeldBack)
	open := must.Get(f.person.Approvals(ctx))(t)
	if len(open) != 2 || f.leftovers() != 4 {
		t.Fatalf("%d files for %+v", f.leftovers(), open)
	}
	for _, want := range []string{`/note" (6 B), as "alias"`, `    "note" (6 B)`, `    "gone.txt" (4 B), deleted`, "\nText:\nlook"} {
		if !strings.Contains(open[0].Detail, want) {
			t.Errorf("%q is not in %s", want, open[0].Detail)
		}
	}

	must.OK(t, f.Close())
	f = startWith(t, Options{Home: f.dir, Listen: loopback})
	rows := f.heldRows(t)
	must.Get(f.person.Decide(ctx, open[0].ID, true))(t)
	for key := range f.heldRows(t) {
		delete(rows, key)
	}
	must.Get(f.person.Decide(ctx, open[1].ID, false))(t)
	eventually(t, "the copies to go", func() bool { return f.leftovers() == 0 })
	must.OK(t, f.store.Update(func(tx *store.Tx) error { allowBehindItsBack(tx, rows); return nil }))
	eventually(t, "it to be done again", func() bool { return len(f.heldRows(t)) == 0 })
	if got := f.fileText(t, "own", f.lastMessage(t, "own"), "alias"); got != "first\n" || len(f.texts(t, "own")) != 1 {
		t.Errorf("sent %q in %q", got, f.texts(t, "own"))
	}
}

func TestADeniedWritesFilesGoEvenAfterACrash(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	shellIn(t, c.self.Workspace, "echo secret > note")
	wantError(t, errOf(c.agent.Post(ctx, "shared", api.Post{Attach: paths("note")})), api.HeldBack)
	// This run can't get at the upload, like one that ends right after the denial is synced.
	files := filepath.Join(c.dir, home.FilesDir)
	shellIn(t, files, "mv uploads ../kept; touch uploads")
	must.Get(c.person.Decide(ctx, c.awaitApproval(t).ID, false))(t)
	must.OK(t, c.Close())
	if shellIn(t, files, "rm uploads; mv ../kept uploads"); c.leftovers() != 1 {
		t.Fatalf("%d files are left", c.leftovers())
	}
	f := startWith(t, Options{Home: c.dir, Listen: loopback})
	eventually(t, "the upload to go", func() bool { return f.leftovers() == 0 })
}

func TestADirectSendsFilesWaitUnlessTheirNodeHasWake(t *testing.T) {
	ctx, f, birch, cedar := t.Context(), start(t, "alder"), start(t, "birch"), start(t, "cedar")
	s, agent := f.attacher(t)
	shellIn(t, s.Workspace, "echo x > note")
	for _, to := range []fixture{birch, cedar} {
		pair(t, to, f, api.GrantWake)
		to.session(t, "reader", "true")
	}
	must.Get(f.person.SetGrants(ctx, "cedar", []api.Grant{api.GrantWake}, true))(t)
	send := func(peer string) error {
		return errOf(agent.Send(ctx, api.Send{Peer: peer, To: "reader", Attach: paths("note")}))
	}
	arrived := func(at fixture) bool {
		return slices.ContainsFunc(must.Get(at.person.Deliveries(ctx, 0))(t), func(d api.LoggedDelivery) bool { return len(d.Files) == 1 })
	}
	eventually(t, "the nodes to meet", func() bool {
		return !slices.ContainsFunc(f.weave.Peers(), func(p api.Peer) bool { return p.State != api.Online })
	})
	must.OK(t, send("cedar"))
	eventually(t, "the file at cedar", func() bool { return arrived(cedar) })
	if wantError(t, send("birch"), api.HeldBack, "lacks the grant wake"); arrived(birch) {
		t.Fatal("it left unasked")
	}
	must.Get(f.person.Decide(ctx, f.awaitApproval(t).ID, true))(t)
	eventually(t, "the file at birch", func() bool { return arrived(birch) && f.leftovers() == 0 })
}

func TestAConfinedAgentsFilesWaitEvenInItsOwnRoom(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	question, copies := c.lastMessage(t, "shared"), map[string]string{}
	for _, room := range []string{"shared", "secret-room"} {
		u := must.Get(c.person.Upload(ctx, "plan", -1, strings.NewReader(room)))(t)
		m := must.Get(c.person.Post(ctx, room, api.Post{Attach: api.Attach{Uploads: []api.Upload{u}}}))(t)
		copies[room] = must.Get(c.bridge.LocalFiles(ctx, api.Caller{Session: c.self.ID}, must.Get(c.person.Room(ctx, room))(t).ID, m))(t)[0].Path
	}
	for _, room := range []string{"shared", "secret-room", "missing"} {
		for _, path := range []string{copies["secret-room"], copies["secret-room"] + "-missing"} {
			wantError(t, errOf(c.agent.Post(ctx, room, api.Post{Attach: paths(path)})), api.Forbidden, "may use now")
		}
		forged := api.Attach{Uploads: []api.Upload{{ID: api.UploadID.New()}}}
		wantError(t, errOf(c.agent.Post(ctx, room, api.Post{Text: "x", Attach: forged})), api.Forbidden, "uploads")
	}
	wantError(t, errOf(c.agent.Post(ctx, "shared", api.Post{ReplyTo: api.ReplyToWake, Attach: paths(copies["shared"])})), api.HeldBack)
	asked := c.awaitApproval(t)
	must.Get(c.person.CancelSession(ctx, "agent"))(t)
	must.Get(c.person.Decide(ctx, asked.ID, true))(t)
	if m := c.lastMessage(t, "shared"); m.ReplyTo != question.ID || c.fileText(t, "shared", m, "plan") != "shared" {
		t.Errorf("%+v", m)
	}
}

func TestAPatchWhosePathsCannotAllBeShownIsRefused(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	shellIn(t, c.self.Workspace, "git init -q")
	for i := range 900 {
		must.OK(t, os.WriteFile(filepath.Join(c.self.Workspace, fmt.Sprintf("%0240d", i)), nil, 0o600))
	}
	wantError(t, errOf(c.agent.Post(ctx, "shared", api.Post{Attach: api.Attach{Changes: true}})), api.Limit, "too many paths")
	if len(c.heldRows(t)) > 0 || c.leftovers() > 0 {
		t.Error("it left something behind")
	}
}
