package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// completionTimeout keeps a slow peer from freezing the user's shell.
const completionTimeout = 3 * time.Second

func (a *app) completion(root *cobra.Command) command {
	return command{
		use:   "completion [SHELL]",
		short: "Print a script that completes commands and names.",
		long: `SHELL is bash, zsh, fish or powershell, and by default your login shell. Rooms, peers,
sessions, members, presets and approvals are completed from the running node.`,
		example: `source <(dshnode completion bash)     # in ~/.bashrc
source <(dshnode completion zsh)      # in ~/.zshrc
dshnode completion fish > ~/.config/fish/completions/dshnode.fish`,
		pass: ignoresPass,
		run: func(_ context.Context, args []string) error {
			switch filepath.Base(append(args, os.Getenv("SHELL"))[0]) {
			case "bash":
				return root.GenBashCompletionV2(a.out.w, true)
			case "zsh":
				return root.GenZshCompletion(a.out.w)
			case "fish":
				return root.GenFishCompletion(a.out.w, true)
			case "powershell", "pwsh":
				return root.GenPowerShellCompletionWithDesc(a.out.w)
			}
			return api.Errorf(api.Usage, "name one of these shells: bash, zsh, fish, powershell")
		},
	}
}

func (a *app) completeArgs(s syntax) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return a.complete(s.name(len(args)))(cmd, args, typed)
	}
}

func (a *app) completeFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if name, _ := pflag.UnquoteUsage(f); name != "" {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(f.Name, a.complete(name)))
		}
	})
}

// complete completes what usage lines call name.
func (a *app) complete(name string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if name == "DIR" {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		if name == "FILE" || name == "PATH" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if os.Getenv(envPass) != "" || a.findHome() != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var found []cobra.Completion
		for _, c := range a.candidates(ctx, name, cmd, args) {
			switch {
			case strings.HasPrefix(usertext.Fold(c.value), usertext.Fold(typed)):
			case typed != "" && strings.HasPrefix(c.id, typed):
				c.value = c.id
			default:
				continue
			}
			found = append(found, cobra.CompletionWithDesc(usertext.Inert(c.value), usertext.Inert(c.about)))
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

type candidate struct{ value, id, about string }

// candidates lists what could stand for name. A node that doesn't answer offers nothing.
func (a *app) candidates(ctx context.Context, name string, cmd *cobra.Command, args []string) []candidate {
	switch name {
	case "ROOM":
		rooms, _ := a.node.Rooms(ctx)
		return named(rooms, func(r api.Room) (string, string, string) { return r.ID, r.Name, "on " + r.Owner.Name })
	case "ITEM":
		list, _ := a.node.Inbox(ctx, api.Follow{})
		return named(list.Items, func(it api.InboxItem) (string, string, string) { return it.ID, it.ID, it.Summary })
	case "PEER":
		peers, _ := a.node.Peers(ctx)
		return named(peers, func(p api.Peer) (string, string, string) { return p.ID, p.Name, string(p.State) })
	case "SESSION":
		peer, _ := cmd.Flags().GetString("peer")
		sessions, _ := a.node.Sessions(ctx, peer, peer == "")
		return named(sessions, func(s api.Session) (string, string, string) { return s.ID, s.Title, string(s.State) })
	case "MEMBER": // of the room that comes first on the line
		if len(args) == 0 {
			return nil
		}
		room, _ := a.node.Room(ctx, args[0])
		return named(room.Members, func(m api.Member) (string, string, string) { return m.ID, m.Alias, "on " + m.Node.Name })
	case "MEMBER|all":
		return append(a.candidates(ctx, "MEMBER", cmd, args), candidate{value: "all", about: "every session"})
	case "TASK":
		page, _ := a.node.Tasks(ctx, args[0], 0)
		return named(page.Tasks, func(t api.Task) (string, string, string) { return t.ID, t.ID, taskSummary(t) })
	case "FAILED_ID": // of the session that comes first on the line
		if len(args) == 0 {
			return nil
		}
		peer, _ := cmd.Flags().GetString("peer")
		failed, _ := a.node.On(peer).Retryable(ctx, args[0])
		return named(failed, func(m api.Retryable) (string, string, string) {
			return m.ID, m.ID, string(m.State) + ", from " + m.From.Alias
		})
	case "MESSAGE", "NAME":
		if cmd.CommandPath() == "dshnode room pass revoke" {
			passes, _ := a.node.Passes(ctx, args[0])
			return named(passes, func(p api.Pass) (string, string, string) { return p.ID, p.Name, "for " + aliases(p.To) })
		}
		if cmd.CommandPath() == "dshnode file get" {
			return a.fileCandidates(ctx, args)
		}
	case "FORMAT":
		return words("jsonl", "markdown", "html")
	case "KIND":
		return words(api.AuditKinds()...)
	case "APPROVAL":
		open, _ := a.node.Approvals(ctx)
		return named(open, func(q api.Approval) (string, string, string) { return q.ID, q.ID, q.Requester + ": " + q.Capability })
	case "RULE":
		rules, _ := a.node.Rules(ctx)
		return named(rules, func(r api.StandingRule) (string, string, string) {
			return r.ID, r.ID, r.Title + ": " + usertext.Excerpt(r.Pattern, summaryBytes)
		})
	case "PROGRAM":
		return words(connectable()...)
	case "PRESET":
		presets, _ := a.node.Presets(ctx)
		return named(presets, func(p api.Preset) (string, string, string) { return p.ID, p.ID, "on " + p.Engine })
	case "BROWSER":
		browsers, _ := a.node.Browsers(ctx)
		return named(browsers, func(b api.Browser) (string, string, string) { return b.ID, b.ID, b.Name })
	case "TICKET_ID":
		open, _ := a.node.Tickets(ctx)
		return named(open, func(t api.OpenTicket) (string, string, string) { return t.ID, t.ID, "grants " + grantList(t.Grants) })
	case "GRANT":
		return words(api.Grants()...)
	case "MODE":
		return words(api.LookupAuto, api.LookupID, api.LookupName)
	case "SHELL":
		return words("bash", "zsh", "fish", "powershell")
	case "COMMAND":
		parent, _, _ := cmd.Root().Find(args)
		return named(parent.Commands(), func(c *cobra.Command) (string, string, string) {
			if c.Hidden {
				return "", "", ""
			}
			return c.Name(), c.Name(), c.Short
		})
	}
	return nil
}

// named offers each item by name, or by id where its name is ambiguous or a shell would interpret
// it: names come from other people, and not every shell quotes what it completes.
func named[T any](items []T, describe func(T) (id, name, about string)) []candidate {
	uses := map[string]int{}
	for _, item := range items {
		_, name, _ := describe(item)
		uses[usertext.Fold(name)]++
	}
	var all []candidate
	for _, item := range items {
		switch id, name, about := describe(item); {
		case id == "":
		case uses[usertext.Fold(name)] > 1 || shellQuote(name) != name:
			all = append(all, candidate{id, id, name + ", " + about})
		default:
			all = append(all, candidate{name, id, about})
		}
	}
	return all
}

func words[S ~string](values ...S) []candidate {
	return named(values, func(v S) (string, string, string) { return string(v), string(v), "" })
}
