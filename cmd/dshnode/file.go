package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

func (a *app) file() command {
	return command{
		use:   "file",
		short: "List and save the files of a room's messages.",
		long:  "To send one, give --file or --changes to send, session send or a task's step.",
		example: `dshnode file list release
dshnode file get release m_7dq2xkc5nmw3b6fa`,
		sub: []command{a.fileList(), a.fileGet()},
	}
}

// listedFile is a file, and the message that has it.
type listedFile struct {
	api.File
	Message string     `json:"message"`
	Seq     uint64     `json:"seq"`
	Author  api.Member `json:"author"`
	SentAt  time.Time  `json:"sentAt"`
}

func (a *app) fileList() command {
	return command{
		use:   "list ROOM",
		short: "List a room's files, newest first.",
		long: `If the room's owner is away, a link lists those of the messages in its cache. For the files of
direct messages, ROOM is the word direct.`,
		example: "dshnode file list release",
		prints:  []listedFile{},
		run: func(ctx context.Context, args []string) (err error) {
			rows := []row{header("MESSAGE,SENT,FROM,SIZE,NAME")}
			out := &stream[listedFile]{app: a, forPeople: func(f listedFile) {
				rows = append(rows, row{f.Message, localTime(f.SentAt), f.Author.Alias, byteSize(f.Size), f.Name})
			}}
			cause := ""
			for page := (api.Page{More: true}); page.More; cause = cmp.Or(cause, page.Cause) {
				if page, err = a.node.Search(ctx, args[0], api.Search{Files: true, Before: page.Cursor, Limit: pageSize}); err != nil {
					return err
				}
				for _, m := range page.Messages {
					for _, f := range m.Files {
						out.put(listedFile{f, m.ID, m.Seq, m.Author, m.SentAt})
					}
				}
			}
			if len(rows) > 1 {
				a.out.table(rows...)
			}
			send := "send " + shellQuote(args[0])
			if args[0] == api.DirectRoom {
				send = "session send SESSION"
			}
			out.end(nil, "No files yet. Send one: dshnode "+send+" --file PATH")
			if cause != "" {
				a.warn(staleWarning(cause))
			}
			return nil
		},
	}
}

// savedFile is a file, and where it now lies.
type savedFile struct {
	api.File
	Path string `json:"path"`
}

func (a *app) fileGet() command {
	var (
		dir   string
		force bool
	)
	return command{
		use:   "get ROOM MESSAGE [NAME]",
		short: "Save a message's files, or only the one called NAME.",
		long: `Each is checked against its digest, appears whole or not at all, and is never executable. A name
that a program would load by itself, such as CLAUDE.md or .envrc, is changed unless you give it as
NAME. A link needs the room's owner, unless it has the file already. For a direct message, ROOM is
the word direct.

With a pass in DSHNODE_PASS, MESSAGE is the whole id of one of the guest's posts, or of a reply.`,
		example: `dshnode file get release m_7dq2xkc5nmw3b6fa
dshnode file get release 104 changes.patch --dir review`,
		prints: []savedFile{},
		pass:   takesPass,
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&dir, "dir", ".", "save into `DIR`, which is made if need be")
			f.BoolVar(&force, "force", false, "replace files that exist")
		},
		run: func(ctx context.Context, args []string) error {
			m, err := a.node.Message(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			wanted, err := placeFiles(m, args[2:], dir, force)
			if err != nil {
				return err
			}
			if err := makeFolder(dir); err != nil {
				return err
			}
			for _, f := range wanted {
				if err := a.download(ctx, args[0], m.ID, f.File, f.Path, force); err != nil {
					return err
				}
				if !a.json {
					a.out.printf("Saved %s %s.", bold(f.Path), dim("("+byteSize(f.Size)+")"))
					_ = a.out.flush() // the last flush reports the error
				}
				if filepath.Base(f.Path) != f.Name {
					a.note("It was sent as %s, but %s. To keep that name, give it after the message's id.", bold(f.Name), files.WhyRenamed(f.Name))
				}
			}
			a.result(wanted, func() {})
			return nil
		},
	}
}

// placeFiles gives a path to each of a message's files, or to the one that names has. It refuses before any is saved.
func placeFiles(m api.Message, names []string, dir string, replace bool) (placed []savedFile, _ error) {
	switch err := api.CheckFiles(m.Files); {
	case err != nil:
		return nil, err
	case m.State == api.Withdrawn:
		return nil, api.Errorf(api.NotFound, "the message was withdrawn, and its files with it")
	case len(m.Files) == 0:
		return nil, api.Errorf(api.NotFound, "the message has no files; `dshnode file list` shows those that do")
	}
	chosen, local := m.Files, files.LocalNames(m.Files)
	if len(names) > 0 {
		i := slices.IndexFunc(m.Files, func(f api.File) bool { return usertext.Fold(f.Name) == usertext.Fold(names[0]) })
		if i < 0 {
			return nil, api.Errorf(api.NotFound, "the message has no file %q; it has %s",
				usertext.Excerpt(names[0], api.MaxFileName), usertext.Excerpt(fileNames(m.Files), api.MaxDetail))
		}
		chosen, local = m.Files[i:i+1], []string{m.Files[i].Name}
	}
	for i, f := range chosen {
		path := filepath.Join(dir, local[i])
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			return nil, api.Errorf(api.Conflict, "%s is a folder; name another place with --dir", path)
		} else if err == nil && !replace {
			return nil, errExists(path)
		}
		placed = append(placed, savedFile{f, path})
	}
	return placed, nil
}

func (a *app) download(ctx context.Context, room, message string, f api.File, path string, replace bool) error {
	content, err := a.openFile(ctx, room, message, f.Name)
	if err != nil {
		return err
	}
	defer content.Close()
	counted, done := a.byteProgress(ctx, "Saving "+barName(f.Name), content, f.Size)
	defer done()
	if _, err := save(path, counted, ordinary, replace); err != nil {
		return fmt.Errorf("%s was not saved: %w", path, err)
	}
	return nil
}

// openFile shows a bar for as long as a link is fetching the file.
func (a *app) openFile(ctx context.Context, room, message, name string) (io.ReadCloser, error) {
	if a.err.terminal && !a.json {
		show, done := a.movingProgress("Fetching " + barName(name))
		defer done()
		var watching sync.WaitGroup
		defer watching.Wait()
		fetching, fetched := context.WithCancel(ctx)
		defer fetched()
		watching.Go(func() {
			for work.Sleep(fetching, 200*time.Millisecond) {
				if m, _ := a.node.Message(fetching, room, message); m.Moving != nil {
					show(*m.Moving)
				}
			}
		})
	}
	return a.node.OpenFile(ctx, room, message, name)
}

// fileCandidates completes the message of `file get` and, after that, the name.
func (a *app) fileCandidates(ctx context.Context, args []string) []candidate {
	if len(args) == 1 {
		page, _ := a.node.Search(ctx, args[0], api.Search{Files: true})
		return named(page.Messages, func(m api.Message) (string, string, string) {
			return m.ID, m.ID, usertext.Excerpt(fileNames(m.Files), summaryBytes)
		})
	}
	m, _ := a.node.Message(ctx, args[0], args[1])
	plain := slices.DeleteFunc(m.Files, func(f api.File) bool { return shellQuote(f.Name) != f.Name }) // not every shell quotes
	return named(plain, func(f api.File) (string, string, string) { return f.Name, f.Name, byteSize(f.Size) })
}
