package main

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestTheOverviewFitsEightyColumnsWithWhatIsAsked(t *testing.T) {
	approval, since := api.ApprovalID.New(), time.Now().Add(-3*time.Minute)
	list := []api.LiveSession{
		{
			ID: "1", Title: "lead", Node: "alder", State: api.LiveRunning, Since: since, Room: "release", LastDid: "shell: " + strings.Repeat("make ", 20),
			Usage: api.Tokens{Input: 1_250_000, Cost: 1.5, Currency: "USD"}, SharesWith: []string{"scout"}, MaxTokens: 2e6, Spent: 1_262_345,
		},
		{
			ID: "2", Title: "审查 with a long title", Node: "alder", State: api.LiveWaiting, Since: since, Room: "release of the spring", Task: api.MessageID.New(), TaskSeq: 104,
			Approval:   approval,
			WaitingFor: "approval " + approval + ": run a command", StartedBy: "1", Lead: "lead", Branch: "dshnode/review", Usage: api.Tokens{Input: 12_345},
		},
		{ID: "s_twinaaaaaaaaaaaa", Title: "a long twin", Node: "alder", State: api.LiveOffline},
		{ID: "s_twinaaabaaaaaaaa", Title: "A long twin", Node: "alder", State: api.LiveOffline},
		{Node: "birch-laptop", State: api.LiveOffline, WaitingFor: "birch-laptop is offline", Absent: true},
	}
	var printed strings.Builder
	out := &screen{w: bufio.NewWriter(&printed), columns: 80}
	printOverview(out, list)
	must.OK(t, out.flush())
	for line := range strings.Lines(printed.String()) {
		if text(strings.TrimSuffix(line, "\n")).width() > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	for _, want := range []string{
		approval[:idStart] + ": run a", "… #104", "└ 审", "3m", "12.3k", "asleep", "offline", "… s_twinaaaa ", "… s_twinaaab ",
		"shares a checkout with scout", "4 sessions, 1.2M tokens, 1.50 USD",
	} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("it lacks %q", want)
		}
	}
	t.Log("\n" + printed.String())
}

func TestAWatchedOverviewNeverScrolls(t *testing.T) {
	const columns, height = 60, 10
	list := slices.Repeat([]api.LiveSession{{Title: "resting", Node: "alder", State: api.LiveIdle, Room: "release", LastDid: strings.Repeat("make ", 20)}}, 20)
	list = append(list, api.LiveSession{Title: "busy", Node: "alder", State: api.LiveRunning})
	var printed strings.Builder
	out := screen{w: bufio.NewWriter(&printed), columns: columns}
	fillWithOverview(out, list, height)
	must.OK(t, out.flush())
	rows := strings.Split(printed.String(), "\n")
	tooWide := slices.ContainsFunc(rows, func(row string) bool { return text(row).width() > columns })
	if tooWide || len(rows) != height || !strings.HasPrefix(rows[1], "busy") || rows[height-3] != "15 more don't fit here." {
		t.Errorf("it printed:\n%s", printed.String())
	}
}
