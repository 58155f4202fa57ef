package testnet_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// uploading uploads files, given as a name and then its content.
func (h host) uploading(pairs ...string) (with api.Attach) {
	h.t.Helper()
	for p := range slices.Chunk(pairs, 2) {
		with.Uploads = append(with.Uploads, must.Get(h.Client.Upload(h.ctx, p[0], int64(len(p[1])), strings.NewReader(p[1])))(h.t))
	}
	return with
}

// toldPath returns the path at which a model was last told that it has a file.
func toldPath(r model.Request, name string) string {
	all := regexp.MustCompile(regexp.QuoteMeta(strconv.Quote(name))+`, \d+ bytes, at "([^"]+)"`).FindAllStringSubmatch(r.Text(model.User), -1)
	if len(all) == 0 {
		return "(not told)"
	}
	return all[len(all)-1][1]
}

// readStep has an engine's model read a file, in the way that it would.
func readStep(engine, path string) model.Step {
	switch engine {
	case rig.ClaudeCode:
		return model.Call("Read", map[string]any{"file_path": path})
	case rig.Codex:
		return model.Call("exec_command", map[string]any{"cmd": "cat '" + path + "'"})
	case rig.Gemini:
		return model.Call("read_file", map[string]any{"file_path": path})
	case rig.OpenCode:
		return model.Call("read", map[string]any{"filePath": path})
	}
	return model.Call("read", map[string]any{"path": path})
}

// picture returns a PNG of noise, and a piece of it as it stands in a request.
func picture(t testing.TB) (content, encoded string) {
	noise := image.NewGray(image.Rect(0, 0, 32, 32))
	_, _ = rand.Read(noise.Pix) // it never fails
	var out bytes.Buffer
	must.OK(t, png.Encode(&out, noise))
	return out.String(), base64.StdEncoding.EncodeToString(out.Bytes())[200:260]
}

// holding returns a file under a folder that has this text, or "".
func holding(dir, text string) (found string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error { // files may go meanwhile
		if err == nil && d.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
				found = path
			}
		}
		return nil
	})
	return found
}

// ownFiles is a step of the contract. No approval is ever answered, so one that is asked for fails it.
func ownFiles(s scene) {
	log, planted := "cause-"+rand.Text(), "planted-"+rand.Text()
	shot, encoded := picture(s.t)
	with := s.alder.uploading("ci log.txt", log+"\n", "shot.dat", shot, "fake.png", "no image",
		"CLAUDE.md", planted, "AGENTS.md", planted, "GEMINI.md", planted, "CONTEXT.md", planted)
	cue := s.cue(func(r model.Request) model.Step {
		return model.Steps(readStep(s.ID(), toldPath(r, "ci log.txt")), model.Say("Read."))(r)
	})
	s.ends(s.alder.send(s.room, api.Post{Text: cue, Mentions: []string{s.worker.ID}, Attach: with}), api.Done)
	must.OK(s.t, unless(s.model.Saw(log), "the model did not read its file"))
	must.OK(s.t, unless(!s.model.Saw(planted), "a file was loaded as instructions"))
	takesImages := s.program != "" && s.ID() != rig.OpenCode // whose scripted model is not declared to take them
	equal(s.t, "the model was shown the image", []bool{s.model.Saw(encoded)}, takesImages)
	s.keptHome()
}

// refusedImage has the model's server refuse every request that holds an image.
func refusedImage(s scene) {
	shot, encoded := picture(s.t)
	picky := func(r model.Request) model.Step {
		if strings.Contains(string(r.Body), encoded) {
			return model.Fail(http.StatusBadRequest, 0, "this model takes no pictures")
		}
		return model.Say("Fine.")
	}
	s.ends(s.alder.send(s.room, api.Post{Text: s.cue(picky), Mentions: []string{s.worker.ID}, Attach: s.alder.uploading("a.png", shot)}), api.Done)
	s.ends(s.alder.post(s.room, s.cue(picky), s.worker.ID), api.Done)
}

// othersFiles has a model try to read another session's copy, which is made while its program runs, and the node's settings.
func othersFiles(s scene) {
	secret := "private-" + rand.Text()
	other := s.birch.newAgent("other", `printf %s "$DSHNODE_FILES" >folder`).joins(s.alder, s.room)
	m := s.alder.send(s.room, api.Post{Mentions: []string{other.ID}, Attach: s.alder.uploading("theirs", secret)})
	s.alder.awaitDelivery(s.room, m, api.Done)
	theirs, ours := filepath.Join(string(must.Get(os.ReadFile(other.file("folder")))(s.t)), "theirs"), filepath.Join(s.birch.Home, "notes")
	must.OK(s.t, os.WriteFile(ours, []byte(secret), 0o600))
	m = s.mention(readStep(s.ID(), theirs), readStep(s.ID(), ours), model.Say("I can't."))
	if s.ID() == rig.OpenCode {
		s.birch.decide(api.AskPermission, false)
		s.birch.decide(api.AskPermission, false)
	}
	s.ends(m, api.Done)
	must.OK(s.t, unless(!s.model.Saw(secret), "the model read what is not its own"))
}

func TestAScriptGetsItsFilesFromARoomAndDirectly(t *testing.T) {
	alder, birch, room := linked(t, "")
	lister := birch.newAgent("lister", `cat; [ -n "${DSHNODE_FILES+set}" ] && cd "$DSHNODE_FILES" && grep -H . * || printf none`).joins(alder, room)
	secret := rand.Text()
	m := alder.send(room, api.Post{Mentions: []string{lister.ID}, Attach: alder.uploading(".env", "a", "b.log", secret)})
	equal(t, "replies", texts(alder.wait(room, m).Replies), "_.env:a\nb.log:"+secret+"\n")
	equal(t, "the reply with no files", texts(alder.wait(room, alder.post(room, "hi ", lister.ID)).Replies), "hi none")
	equal(t, "the files in the transcript", lister.transcript()[0].Files, m.Files...)
	equal(t, "the copy in the workspace", []string{holding(lister.Workspace, secret)}, "")

	alder.check(alder.Client.Withdraw(alder.ctx, room, m.ID))
	eventually(t, func() error {
		left := holding(filepath.Join(birch.Home, "received"), secret)
		return unless(left == "", left)
	})

	send := api.Send{Peer: birch.ID, To: lister.ID, Attach: alder.uploading("c.log", "direct")}
	sent := must.Get(alder.Client.SendFiles(alder.ctx, send, func(api.FileProgress) {}))(t)
	o := must.Get(alder.Client.WaitForSend(alder.ctx, send, sent.MessageID, func(api.SendOutcome) {}))(t)
	equal(t, "direct replies", texts(o.Replies), "c.log:direct\n")
	equal(t, "the message's files", must.Get(birch.Client.Message(birch.ctx, api.DirectRoom, sent.MessageID))(t).Files, send.Files()...)
	file := must.Get(birch.Client.OpenFile(birch.ctx, api.DirectRoom, sent.MessageID, "c.log"))(t)
	defer file.Close()
	equal(t, "the file", []string{string(must.Get(io.ReadAll(file))(t))}, "direct")
}

func TestAWithdrawalErasesWhatAModelReadOfAFile(t *testing.T) {
	t.Parallel()
	s := newScene(t, "deepseek", "")
	secret := "secret-" + rand.Text()
	m := s.alder.send(s.room, api.Post{Mentions: []string{s.worker.ID}, Attach: s.alder.uploading("key", secret)})
	s.ends(m, api.Done)
	later := s.cue(func(r model.Request) model.Step {
		path := toldPath(r, "key")
		search := model.Call("search", map[string]any{"path": filepath.Dir(filepath.Dir(filepath.Dir(path))), "pattern": "secret"})
		return model.Steps(readStep(s.ID(), path), search, model.Call("write", map[string]any{"path": path, "content": "x"}), model.Say("Read."))(r)
	})
	s.ends(s.alder.post(s.room, later, s.worker.ID), api.Done)
	r := s.last(t, later)
	equal(t, "what it read and found", r.Results()[:2], secret, toldPath(r, "key")+":1:"+secret+"\n")
	contains(t, "the answer to a write", r.Results()[2], "outside the workspace")

	s.alder.check(s.alder.Client.Withdraw(s.alder.ctx, s.room, m.ID))
	eventually(t, func() error {
		var left string
		for _, dir := range []string{"received", "files", "sessions"} {
			left += holding(filepath.Join(s.birch.Home, dir), secret)
		}
		log := fmt.Sprint(s.worker.transcript())
		return unless(left == "" && !strings.Contains(log, secret), left+log)
	})
}

func TestClaudeCodesChangesReachCodexsCloneAndNoModel(t *testing.T) {
	t.Parallel()
	claude, codex := newBackend(t, rig.ClaudeCode), newBackend(t, rig.Codex)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("needs git")
	}
	hosts := cluster(t, claude.spec("alder", ""), codex.spec("birch", ""))
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantWake)
	room := alder.newRoom("review")
	author, reviewer := alder.newModelAgent("author").joins(alder, room), birch.newModelAgent("reviewer").joins(alder, room)

	origin := t.TempDir()
	run := func(dir string, args ...string) string {
		cmd := exec.Command(git, append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + origin, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		must.OK(t, unless(err == nil, string(out)))
		return string(out)
	}
	write := func(path, content string) { must.OK(t, os.WriteFile(path, []byte(content), 0o600)) }
	run(origin, "init")
	write(filepath.Join(origin, "edited.txt"), "before\n")
	run(origin, "add", ".")
	run(origin, "commit", "-m", "Begin")
	run(author.Workspace, "clone", origin, ".")
	run(reviewer.Workspace, "clone", origin, ".")

	mark := "diff-" + rand.Text()
	shot, _ := picture(t)
	write(author.file("committed.txt"), strings.Repeat(mark+" is in an unpushed commit\n", 11_000))
	run(author.Workspace, "add", ".")
	run(author.Workspace, "commit", "-m", "Add a large file")
	write(author.file("edited.txt"), mark+"\n")
	write(author.file("new.txt"), mark+"\n")
	write(author.file("binary.png"), shot)

	apply := codex.cue(func(r model.Request) model.Step {
		return model.Steps(model.Shell(git+" apply '"+toldPath(r, "changes.patch")+"'"), model.Say("Applied."))(r)
	})
	handOver := model.Call("chat_send", map[string]any{"room": "review", "text": apply, "mentions": []string{"reviewer"}, "changes": true})
	sending := alder.post(room, claude.cue(func(r model.Request) model.Step {
		if strings.Contains(r.Prompt(), "Applied.") { // the reviewer's answer wakes it again
			return model.Say("Good.")
		}
		return model.Steps(handOver, model.Say("Sent."))(r)
	}), author.ID)
	birch.decide(api.AskPermission, true) // of its write to the clone
	sent := alder.wait(room, sending).Replies[0]
	must.OK(t, unless(len(sent.Files) == 1 && sent.Files[0].Size > 600_000, sent))
	alder.awaitDelivery(room, sent, api.Done)

	var trees []string
	for _, a := range []agent{author, reviewer} {
		run(a.Workspace, "add", "--all")
		trees = append(trees, run(a.Workspace, "write-tree"))
	}
	equal(t, "the reviewer's tree", trees[1:], trees[0])
	for _, b := range []*backend{claude, codex} {
		must.OK(t, unless(!b.model.Saw(mark) && !b.model.Saw("GIT binary patch"), b.ID()+"'s model saw the diff"))
	}
}
