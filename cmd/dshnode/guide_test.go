package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"

	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

// maxNotRun keeps the commands that no test runs rare.
const maxNotRun = 4

// TestTheGuide follows the guide's numbered pages in order, as one story on real nodes.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	pages := must.Get(filepath.Glob("../../docs/guide/[0-9]*.md"))(t)
	if len(pages) == 0 {
		t.Fatal("the guide has no pages")
	}
	follow(t, pages...)
}

func TestTheGuideToALostMachine(t *testing.T) {
	t.Parallel()
	follow(t, "../../docs/guide/lost-machine.md")
}

func TestTheGuideToCI(t *testing.T) {
	t.Parallel()
	follow(t, "../../docs/guide/ci.md")
}

func TestTheQuickStart(t *testing.T) {
	t.Parallel()
	follow(t, "../../README.md")
}

// shownCommand is a command in a page's console block, with the output that the page shows:
//
//	alder$ dshnode room invite release count --peer birch    # exits 3
//	count is held until someone on birch approves.
//	…
//
// The prompt names the machine. The command must exit with 0 unless its comment says otherwise, and
// one whose comment starts with "not tested:" is only parsed. If any output is shown, it must be the
// whole of stdout and stderr, but for what the variables in outputVariables allow.
type shownCommand struct {
	machine, line, output string
	exit                  int
	notRun                bool
}

var promptLine = regexp.MustCompile(`^(\w+)\$ (.*?)(?: +# (?:exits (\d)|(not tested:))?.*)?$`)

func shownCommands(t *testing.T, page string) (commands []shownCommand) {
	source := must.Get(os.ReadFile(page))(t)
	eachMarkdownNode(source, func(n ast.Node) {
		block, ok := n.(*ast.FencedCodeBlock)
		if !ok {
			return
		}
		body := string(block.Lines().Value(source))
		if string(block.Language(source)) != "console" {
			if strings.HasPrefix(body, "dshnode ") || strings.Contains(body, "\ndshnode ") {
				t.Errorf("%s has commands outside a console block, where no test runs them:\n%s", page, body)
			}
			return
		}
		for line := range strings.Lines(body) {
			if m := promptLine.FindStringSubmatch(strings.TrimSuffix(line, "\n")); m != nil {
				exit, _ := strconv.Atoi(m[3]) // 0 if the comment names none
				commands = append(commands, shownCommand{machine: m[1], line: m[2], exit: exit, notRun: m[4] != ""})
			} else if len(commands) > 0 {
				commands[len(commands)-1].output += line
			}
		}
	})
	if len(commands) == 0 {
		t.Fatalf("%s shows no command", page)
	}
	return commands
}

// reader is someone who types what the pages show.
type reader struct {
	t        *testing.T
	work     string // holds a home folder for each machine
	modelURL string
	actual   map[string]string // what each of the pages' example ids has turned out to be
}

// onlyReads matches the commands that are safe to repeat until the news has reached their node.
var onlyReads = regexp.MustCompile(`^dshnode \w+ (list|show|read|log)\b`)

func follow(t *testing.T, pages ...string) {
	r := reader{t: t, work: must.Get(filepath.EvalSymlinks(t.TempDir()))(t), modelURL: model.Start(t, guideModel).URL, actual: map[string]string{}}
	t.Cleanup(func() { stopNodes(t, r.work) })
	notRun := 0
	for _, page := range pages {
		for _, c := range shownCommands(t, page) {
			if c.notRun {
				notRun++
				checkExamples(t, c.line)
				continue
			}
			var (
				output string
				exit   int
			)
			asShown := func() bool {
				output, exit = r.run(c.machine, exampleID.ReplaceAllStringFunc(c.line, func(id string) string { return r.actual[id] }))
				return exit == c.exit && (c.output == "" || matchOutput(c.output, output, r.actual))
			}
			if !asShown() && (!onlyReads.MatchString(c.line) || !eventually(asShown)) {
				t.Fatalf("%s: %s$ %s\nexited with %d and printed:\n%s\nThe page shows the exit code %d and:\n%s",
					filepath.Base(page), c.machine, c.line, exit, output, c.exit, c.output)
			}
		}
	}
	if notRun > maxNotRun {
		t.Errorf("%d commands are not tested, and at most %d may be", notRun, maxNotRun)
	}
}

// run runs a line in a shell on a machine, in the folder ~/project.
func (r reader) run(machine, line string) (output string, exit int) {
	home := filepath.Join(r.work, machine)
	if _, err := os.Stat(home); err != nil {
		must.OK(r.t, os.MkdirAll(filepath.Join(home, "project"), 0o700))
		// A node remembers its address, so the pages' own commands listen only on loopback.
		if output, exit := r.run(machine, "dshnode up --detach --listen 127.0.0.1:0 && dshnode down"); exit != 0 {
			r.t.Fatal(output)
		}
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", line)
	shell.Dir, shell.WaitDelay = filepath.Join(home, "project"), patience
	shell.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"DEEPSEEK_BASE_URL=" + r.modelURL, "DEEPSEEK_API_KEY=made-up",
	}
	printed, err := shell.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must.OK(r.t, err)
	}
	return strings.ReplaceAll(string(printed), home, "/home/you"), shell.ProcessState.ExitCode()
}

// guideModel is the model of the guide's reviewer, and of the doctor's trial.
func guideModel(r model.Request) model.Step {
	reply := func(text string) model.Step {
		return model.Call("chat_send", map[string]any{"room": "release", "text": text})
	}
	switch {
	case strings.Contains(r.Prompt(), "run the tests"):
		return model.Steps(model.Shell("make test"), reply("The tests pass."), model.Say("Reported."))(r)
	case strings.Contains(r.Prompt(), "what is this project?"):
		return model.Steps(reply("It is a small web server, written in Go."), model.Say("Answered."))(r)
	}
	return model.Say("OK")
}

var exampleID = regexp.MustCompile(`\b[a-z]_[a-z2-7]{16}\b|dshpa(?:ir|ss)\w+…`)

// outputVariables are the parts of shown output that stand for something else, and what each matches.
// An example id or ticket stands for the same real one wherever it appears, in later commands too.
var outputVariables = []struct{ shown, matches string }{
	{exampleID.String(), `([a-z]_[a-z2-7]{16}|dshpa(?:ir|ss)\w+)`},
	{`(?m:^…\n)`, `(?:.*\n)*`}, // any lines
	{`…`, `.*`},                // any part of a line
	{`#\d+`, `#\d+`},
	{`\d\d:\d\d:\d\d`, `(?:\d{4}-\d\d-\d\d )?[\d:]+`}, // with its date if midnight has passed
	{` {2,}`, ` +`},                                   // a table's padding
}

// matchOutput says whether output is what a page shows. If so, it adds the new ids to actual.
func matchOutput(shown, output string, actual map[string]string) bool {
	var alternatives, ids []string
	for _, v := range outputVariables {
		alternatives = append(alternatives, "("+v.shown+")")
	}
	pattern, done := `\A`, 0
	for _, at := range regexp.MustCompile(strings.Join(alternatives, "|")).FindAllStringSubmatchIndex(shown, -1) {
		variable := slices.IndexFunc(at[2:], func(i int) bool { return i >= 0 }) / 2
		pattern += regexp.QuoteMeta(shown[done:at[0]]) + outputVariables[variable].matches
		if done = at[1]; variable == 0 {
			ids = append(ids, shown[at[0]:at[1]])
		}
	}
	match := regexp.MustCompile(pattern + regexp.QuoteMeta(shown[done:]) + `\z`).FindStringSubmatch(output)
	if match == nil {
		return false
	}
	found := maps.Clone(actual)
	for i, id := range ids {
		if earlier, seen := found[id]; seen && earlier != match[i+1] {
			return false
		}
		found[id] = match[i+1]
	}
	maps.Copy(actual, found)
	return true
}

func TestOutputThatDiffersFromTheGuideIsNoticed(t *testing.T) {
	const shown = "#4 m_aaaaaaaaaaaaaaaa  14:03:07 (…)\n…\nre m_aaaaaaaaaaaaaaaa\n"
	for output, want := range map[string]bool{
		"#9 m_bbbbbbbbbbbbbbbb 09:00:00 (x)\nre m_bbbbbbbbbbbbbbbb\n":           true,
		"#9 m_bbbbbbbbbbbbbbbb 09:00:00 (x)\none\ntwo\nre m_bbbbbbbbbbbbbbbb\n": true,
		"#9 m_bbbbbbbbbbbbbbbb 09:00:00 (x)\nre m_cccccccccccccccc\n":           false,
		"#9 m_bbbbbbbbbbbbbbbb 09:00:00 (x)\nto m_bbbbbbbbbbbbbbbb\n":           false,
		"#9 m_bbbbbbbbbbbbbbbb 09:00:00 (x)\nre m_bbbbbbbbbbbbbbbb\nmore\n":     false,
	} {
		if got := matchOutput(shown, output, map[string]string{}); got != want {
			t.Errorf("%q: got %t", output, got)
		}
	}
}
