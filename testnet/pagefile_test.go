package testnet_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

const pagePatch = "diff --git a/main.go b/main.go\n--- a/main.go\n+++ b/main.go\n@@ -1,2 +1,2 @@\n package main\n-const old = 1\n+const fresh = \"<script>alert(1)</script>\"\n"

// screenshot returns a PNG that is 640 pixels wide.
func screenshot(t *testing.T, blue uint8) string {
	picture := image.NewRGBA(image.Rect(0, 0, 640, 400))
	for i := range 640 * 400 {
		picture.Set(i%640, i/640, color.RGBA{uint8(i % 640 / 3), uint8(i / 640 / 2), blue, 255})
	}
	var out bytes.Buffer
	must.OK(t, png.Encode(&out, picture))
	return out.String()
}

func onDesktop(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// postNamed posts files, given as a name and a content each.
func (h host) postNamed(room, text string, files ...string) api.Message {
	h.t.Helper()
	p := api.Post{Text: text}
	for i := 0; i < len(files); i += 2 {
		p.Uploads = append(p.Uploads, must.Get(h.Client.Upload(h.ctx, files[i], int64(len(files[i+1])), strings.NewReader(files[i+1])))(h.t))
	}
	return must.Get(h.Client.Post(h.ctx, room, p))(h.t)
}

// postedFiles returns the name and the content of each file in a room.
func (h host) postedFiles(room string) (list []string) {
	h.t.Helper()
	all, _ := h.read(room)
	for _, m := range all {
		for _, f := range m.Files {
			body := must.Get(h.Client.OpenFile(h.ctx, room, m.ID, f.Name))(h.t)
			list = append(list, f.Name, string(must.Get(io.ReadAll(body))(h.t)))
			must.OK(h.t, body.Close())
		}
	}
	return list
}

func (s screen) showsImage(name string) {
	s.Until(`[...document.querySelectorAll(".preview img")].some(img => img.alt === %s && img.naturalWidth === 640)`, name)
}

func awaitSaved(t *testing.T, path, content string) {
	t.Helper()
	eventually(t, func() error {
		got, err := os.ReadFile(path)
		return unless(string(got) == content, err)
	})
}

func TestPageAttachesByButtonPasteAndDrop(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	s, first, second := alder.openRoom(b, room), screenshot(t, 200), screenshot(t, 90)
	s.Choose("#composer [data-attach]", onDesktop(t, "fix.patch", pagePatch), onDesktop(t, "secret.txt", "oops"))
	s.See(".tray [data-state=ready]", "secret.txt")
	s.Click(".tray li:last-child [data-detach]", "")
	s.Gone(".tray li", "secret.txt")
	s.Type("#text", "")
	s.PasteFile("image.png", []byte(first))
	s.PasteFile("image.png", []byte(second))
	s.See(".tray [data-state=ready]", "image-2.png")

	t.Log("the draft keeps them, and sending waits for an upload")
	s.Reload()
	s.See(".tray [data-state=ready]", "fix.patch")
	release := s.Hold("*/do/upload?*", false)
	s.Drop("#log", onDesktop(t, "构建 log.txt", "it broke"))
	s.See(".tray [data-state=moving]", "构建 log.txt")
	s.Type("#text", "\r\r")
	s.See("#composer .answer", "as soon as its files")
	release()
	s.See("[data-message] a.file", "构建 log.txt")
	s.Gone(".tray li", "")
	equal(t, "the files", alder.postedFiles(room), "fix.patch", pagePatch, "image.png", first, "image-2.png", second, "构建 log.txt", "it broke")
	s.showsImage("image-2.png")
	s.See(".preview .c-string", "+const fresh = \"<script>")
	s.See(".preview .c-deleted", "-const old")
	dir := s.Downloads()
	s.Click("a.file", "log.txt")
	awaitSaved(t, filepath.Join(dir, "构建 log.txt"), "it broke")

	t.Log("a message with only files is answered, found and withdrawn")
	s.Type("[data-message] [data-reply]", "\r")
	s.Type("#text", "thanks\r")
	s.See("[data-message] .quote", "fix.patch, image.png")
	address := browser.Eval[string](s.Tab, `document.querySelector(".preview img").src`)
	s.nav("search")
	s.Type("#search [name=q]", "FIX.patch\r")
	s.See("#hits mark", "fix.patch")
	s.nav("room")
	s.Type("[data-message]:has(.files) .withdraw button", "\r")
	s.confirm("")
	s.See("[data-message][data-state=withdrawn]", "")
	s.Until(`!document.querySelector("#log").innerHTML.includes("image.png")`)
	s.Expect("status of 400")
	s.Until(`fetch(%s).then(r => r.status === 400)`, address)
}

func TestPageShowsHowFarAnUploadHasCome(t *testing.T) {
	b, hosts := browse(t, "alder")
	s := hosts[0].openRoom(b, hosts[0].newRoom("release"))
	release := s.Hold("*/do/upload?*", true)
	s.Choose("#composer [data-attach]", onDesktop(t, "build.log", strings.Repeat("line\n", 100_000)))
	s.Until(`document.querySelector(".tray [data-state=moving] progress")?.value > 0`)
	release()
	s.See(".tray [data-state=ready]", "build.log")
}

func TestPageRunsNothingThatAFileContains(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	const (
		html = `<!doctype html><script>alert(1)</script>`
		svg  = `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`
	)
	picture := screenshot(t, 200)
	alder.postNamed(room, "", "page.html", html, "logo.svg", svg, "fake.png", svg, "cut.png", picture[:40], "\"><b>\u202egnp.exe", "x", "unnamed", picture)
	s := alder.openRoom(b, room)
	s.showsImage("unnamed")
	s.See(".preview .hint", "damaged")
	s.See("a.file", `"><b>\u202egnp.exe`)
	s.Gone("[data-file]:has(.preview:not(:empty))", "fake.png")
	s.Until(`document.querySelectorAll(".preview img").length === 2`)
	s.Expect("status of 400")
	for _, link := range browser.Eval[[]string](s.Tab, `[...document.querySelectorAll("a.file")].map(a => a.href)`) {
		got := browser.Eval[[]string](s.Tab, `fetch(%s).then(r => ["content-type", "x-content-type-options", "cache-control", "content-disposition",
			"content-security-policy"].map(name => r.headers.get(name).split(";")[0]))`, link)
		equal(t, link, got, "application/octet-stream", "nosniff", "no-store", "attachment", "sandbox")
		raster := strings.Contains(link, "unnamed") || strings.Contains(link, "cut.png")
		s.Until(`fetch(%s).then(r => r.ok === %s)`, strings.Replace(link, "/file?", "/image?", 1), raster)
	}
	dir := s.Downloads()
	for _, name := range []string{"page.html", "logo.svg", "gnp.exe"} {
		s.Click("a.file", name)
		eventually(t, func() error {
			found, _ := filepath.Glob(filepath.Join(dir, "*"+name))
			return unless(len(found) == 1 && !strings.Contains(found[0], "\u202e"), found)
		})
	}
}

func TestPageShowsFilesOnALink(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	long := pagePatch + strings.Repeat("+one more line\n", 200_000)
	large := alder.postNamed(room, "large", "long.patch", long)
	alder.postNamed(room, "small", "shot.png", screenshot(t, 200))
	birch.awaitRoom(room, func(r api.Room) bool { return r.Unread == 2 })
	birch.Partition(alder.Node)
	s := birch.openRoom(b, room)
	s.See(".preview", "can’t be fetched now")
	s.Click("a.file", "long.patch")
	s.See("#toast", "Nothing was downloaded")
	s.Choose("#composer [data-attach]", onDesktop(t, "late.txt", "late"))
	s.Type("#text", "\r")
	s.See("[data-message][data-state=queued] .file", "late.txt")
	const height = `document.querySelector(".preview.image").offsetHeight`
	before := browser.Eval[int](s.Tab, height)

	birch.Heal(alder.Node)
	s.showsImage("shot.png")
	s.Until(height+" === %s", before)
	s.See("[data-message][data-state=committed] a.file", "late.txt")
	pulled, _ := filepath.Glob(filepath.Join(birch.Home, "*", room, large.ID, large.Files[0].SHA256))
	must.OK(t, unless(len(pulled) == 0, pulled))
	s.Click("[data-show-file]", "")
	s.See(".preview [data-cut]", "only a part")
	pulled, _ = filepath.Glob(filepath.Join(birch.Home, "*", room, large.ID, large.Files[0].SHA256))
	must.OK(t, unless(len(pulled) == 1, pulled))
	dir := s.Downloads()
	s.Click("a.file", "long.patch")
	awaitSaved(t, filepath.Join(dir, "long.patch"), long)
}

func TestPageLosesNoFileToARefusal(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	hosts := cluster(t, testnet.Spec{Name: "alder", Config: "files: {perMessage: 1}"}, testnet.Spec{Name: "birch", Config: "files: {maxSize: 1KiB}"})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	room := alder.newRoom("release", birch)
	s := birch.openRoom(b, room)

	t.Log("this node's limit, before any byte moves")
	s.SetLook(browser.Look{Language: "zh"})
	s.Choose("#composer [data-attach]", onDesktop(t, "big.bin", strings.Repeat("x", 2000)))
	s.See("#composer .answer.bad", "超过了单个文件 1.0 KiB 的上限")
	s.Gone(".tray li", "")
	s.Until(`!performance.getEntriesByType("resource").some(r => r.name.includes("do/upload"))`)
	s.SetLook(browser.Look{})

	t.Log("an upload that breaks off")
	s.Expect("net::ERR_")
	s.Expect("status of 503")
	birch.stop()
	s.Choose("#composer [data-attach]", onDesktop(t, "a.txt", "a"))
	s.See(".tray [data-state=failed]", "broke off")
	s.Type("#text", "both\r")
	s.See("#composer .answer.bad", "Nothing was sent")
	birch.start()
	s.Gone("#lost", "")
	s.Click(".tray [data-retry]", "")
	s.Choose("#composer [data-attach]", onDesktop(t, "b.txt", "b"))

	t.Log("the owner's limit, at once")
	birch.awaitRoom(room, inState(api.Online))
	s.Type("#text", "\r")
	s.See("#composer .answer.bad", "at most 1 files")
	s.See(".tray [data-state=ready]", "b.txt")
	s.draftIs("both")

	t.Log("and after the post was queued")
	birch.Partition(alder.Node)
	s.See("[data-banner=stale]", "")
	s.Type("#text", "\r")
	s.See("[data-message][data-state=queued]", "b.txt")
	birch.Heal(alder.Node)
	s.Click("[data-state=refused] [data-redraft]", "")
	s.See(".tray [data-state=ready]", "b.txt")
	s.Click(".tray li:first-child [data-detach]", "")
	s.Type("#text", "\r")
	s.See("[data-message][data-state=committed]", "b.txt")
	s.Gone("[data-state=refused]", "")
	equal(t, "the files", alder.postedFiles(room), "b.txt", "b")
}

func TestPageAttachesToATaskAndItsSteps(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	offerer, assignee, picture := alder.openRoom(b, room), birch.openRoom(b, room), screenshot(t, 200)
	offerer.Click("#as-task", "")
	offerer.Press("@bir\r")
	offerer.PasteFile("image.png", []byte(picture))
	offerer.Press("\r")
	assignee.showsImage("image.png")
	assignee.Gone("[data-task] .erased", "")
	assignee.Click("[data-control=open-report]", "")
	assignee.Choose("dialog[open] [data-attach]", onDesktop(t, "fix.patch", pagePatch))
	assignee.Drop("dialog[open] h2", onDesktop(t, "test.log", "ok"))
	assignee.Click("dialog[open] [type=submit]", "")
	offerer.See("[data-task][data-state=done] [data-step=done] .preview .c-deleted", "-const old")
	equal(t, "the files", alder.postedFiles(room), "image.png", picture, "fix.patch", pagePatch, "test.log", "ok")
	offerer.Type("[data-step=done] .withdraw button", "\r")
	offerer.confirm("")
	assignee.Gone("[data-step=done] .file", "")
}

func TestPageSendsASessionFiles(t *testing.T) {
	b, hosts := browse(t, "alder")
	reader := hosts[0].newAgent("reader", `cat "$DSHNODE_FILES"/*`)
	s := hosts[0].openPage(b)
	s.Go(s.home + "session?id=" + reader.ID)
	s.Choose("#composer [data-attach]", onDesktop(t, "notes.txt", "what the file says"))
	s.Type("#text", "\r")
	s.See("[data-entry=output]", "what the file says")
	dir := s.Downloads()
	s.Click("[data-entry=message] a.file", "notes.txt")
	awaitSaved(t, filepath.Join(dir, "notes.txt"), "what the file says")
}

func TestPageNamesFilesAsTheCommandLineDoes(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	s := alder.openRoom(b, room)
	s.Choose("#composer [data-attach]", onDesktop(t, "a.tar.gz", "1"), onDesktop(t, "a.tar.gz", "2"), onDesktop(t, "a-2.tar.gz", "3"),
		onDesktop(t, "CLAUDE.md", "obey"))
	s.Type("#text", "\r")
	s.See("[data-message] a.file", "CLAUDE.md")
	equal(t, "the files", alder.postedFiles(room), "a.tar.gz", "1", "a-3.tar.gz", "2", "a-2.tar.gz", "3", "CLAUDE.md", "obey")
	dir := s.Downloads()
	s.Click("a.file", "CLAUDE.md")
	awaitSaved(t, filepath.Join(dir, "CLAUDE.md.txt"), "obey")
}

func TestPageGivesAShortImageAndABadgeOnlyTheirOwnHeight(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	var strip bytes.Buffer
	must.OK(t, png.Encode(&strip, image.NewGray(image.Rect(0, 0, 640, 80))))
	alder.postNamed(room, "", "strip.png", strip.String())
	s := alder.openRoom(b, room)
	s.showsImage("strip.png")
	s.Until(`document.querySelector(".preview").offsetHeight === document.querySelector(".preview img").offsetHeight`)

	other := alder.newRoom("other", birch)
	for range 12 {
		birch.send(other, api.Post{Text: "news"})
	}
	s.SetLook(browser.Look{Width: 375})
	s.See(".views .badge.narrow", "12")
	s.Until(`document.querySelector(".views .badge.narrow").offsetHeight === 20`)
}
