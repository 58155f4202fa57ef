package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/naming"
)

func (a *app) approval() command {
	return command{
		use:   "approval",
		short: "Answer the questions that only a person may.",
		long: `These wait for an approval: an agent's permission prompt, an agent's write beyond the room that
woke it, an invitation of one of your sessions, a peer's direct message, and agents that have used
up their wake budget. No answer in time means no.

A peer that ran "dshnode peer allow YOU approve" shows you its approvals too. The first answer wins.`,
		example: "dshnode approval list\ndshnode approval allow a_5mzq2hx7k4c6ty3d",
		sub: []command{{
			use:     "list",
			short:   "List the open approvals that this node may decide.",
			example: "dshnode approval list",
			prints:  []api.Approval{},
			run:     a.listApprovals,
		}, a.approvalAllow(), a.approvalDeny(), a.withPeerFlag(command{
			use:     "rules",
			short:   "List what sessions may do without asking.",
			long:    rulesOnPeer,
			example: "dshnode approval rules",
			prints:  []api.StandingRule{},
			run:     a.listRules,
		}), a.withPeerFlag(command{
			use:     "revoke RULE",
			short:   "End a rule, so that its session asks again.",
			long:    rulesOnPeer,
			example: "dshnode approval revoke p_5mzq2hx7k4c6ty3d",
			prints:  api.StandingRule{},
			run:     a.revokeRule,
		})},
	}
}

const rulesOnPeer = "With --peer, this node needs the grant approve there too."

func (a *app) approvalAllow() command {
	var (
		always  bool
		pattern string
		given   *pflag.FlagSet
	)
	return command{
		use:   "allow APPROVAL...",
		short: "Say yes to one approval or several.",
		long: `A rule lets a session do the like without asking. It holds in turns that are not confined, and one
given in a confined turn also holds for that author's node in that room.

For an agent's held write it returns once the write is done, and the exit code is 1 if it failed.

` + severalApprovals,
		example: `dshnode approval allow a_5mzq2hx7k4c6ty3d
dshnode approval allow a_5mzq a_k27c
dshnode approval allow a_5mzq2hx7k4c6ty3d --always
dshnode approval allow a_5mzq2hx7k4c6ty3d --rule 'make *'`,
		prints: answersPrinted(),
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&always, "always", false, "for a permission prompt: also make the rule that the list shows")
			f.StringVar(&pattern, "rule", "", "make a rule with this `PATTERN` instead; '*' is every action of the kind")
			given = f
		},
		run: func(ctx context.Context, args []string) error {
			return a.answer(ctx, args, always, func(ctx context.Context, id string) (api.Approval, error) {
				switch {
				case given.Changed("rule"):
					return a.node.AllowByRule(ctx, id, pattern)
				case always:
					return a.node.AllowAlways(ctx, id)
				}
				return a.node.Decide(ctx, id, true)
			})
		},
	}
}

func (a *app) approvalDeny() command {
	var reason string
	return command{
		use:     "deny APPROVAL...",
		short:   "Say no to one approval or several.",
		long:    severalApprovals,
		example: "dshnode approval deny a_5mzq2hx7k4c6ty3d\ndshnode approval deny a_5mzq2hx7k4c6ty3d --reason 'use a new branch'",
		prints:  answersPrinted(),
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&reason, "reason", "", "for a permission prompt: `TEXT` that tells the agent why, so that it can try another way")
		},
		run: func(ctx context.Context, args []string) error {
			return a.answer(ctx, args, false, func(ctx context.Context, id string) (api.Approval, error) { return a.node.Deny(ctx, id, reason) })
		},
	}
}

const severalApprovals = `A prefix of an id will do, if no other approval has it, open or ended. Of several, none is answered
if one is unknown or ambiguous. The exit code is 1 if any failed.`

// answerAttempt is what became of one of several approvals.
type answerAttempt attempt[api.Approval]

func answersPrinted() byCase {
	return byCase{"": api.Approval{}, "with several approvals": []answerAttempt{}}
}

// answer has decide answer each of some approvals. always says that the person has asked for a rule.
func (a *app) answer(ctx context.Context, refs []string, always bool, decide func(context.Context, string) (api.Approval, error)) error {
	if len(refs) == 1 {
		q, err := decide(ctx, refs[0])
		if err == nil {
			a.result(q, func() { a.printAnswer(q, always, naming.Shortens(refs[0], q.ID)) })
		}
		return err
	}
	return several[api.Approval]{
		identify: func(ctx context.Context, ref string) (string, error) {
			q, err := a.node.Approval(ctx, ref)
			return q.ID, err
		},
		do: decide,
		tell: func(q api.Approval) bool {
			if !a.json {
				a.printAnswer(q, always, true)
			}
			return false
		},
	}.run(ctx, a, refs)
}

// printAnswer says how an approval was answered and, if the command leaves any doubt of that, which one it was.
func (a *app) printAnswer(q api.Approval, always, sayWhich bool) {
	if q.Rule != "" {
		a.out.printf("Allowed. From now on %s may %s without asking%s: %s", bold(q.Requester), q.Capability, alsoFor(q), q.Rule)
		defer a.note("To end that, see `dshnode approval rules` on %s.", q.Node.Name)
	} else {
		if always {
			a.note("No narrow rule can cover this request, so it is allowed only this once.")
		}
		a.out.printf("The request from %s is %s: %s", bold(q.Requester), state(q.State), q.Capability)
	}
	if sayWhich {
		a.out.wrapf("  %s on %s", q.ID, q.Node.Name)
		a.out.quote(q.Detail)
	}
}

func alsoFor(q api.Approval) string {
	if q.RuleFor == "" {
		return ""
	}
	if q.ForGuest {
		return ", also in turns that work for the guest " + q.RuleFor + ", whoever holds its pass"
	}
	return ", also in confined turns that " + q.RuleFor + " starts where it started this one"
}

func (a *app) revokeRule(ctx context.Context, args []string) error {
	r, err := a.node.Revoke(ctx, args[0])
	if err != nil {
		return err
	}
	left, _ := a.node.Rules(ctx) // the rule is revoked even if this fails
	for _, other := range left {
		if other.Session == r.Session && other.Action == r.Action && (other.Pattern == r.Pattern || other.Pattern == "*") {
			defer a.note("The rule %s still allows that in unconfined turns.", other.ID)
		}
	}
	return a.confirm(r, nil, "Revoked the rule of %s to %s: %s", bold(r.Title), r.Capability, r.Pattern)
}

func (a *app) listRules(ctx context.Context, _ []string) error {
	rules, err := a.node.Rules(ctx)
	if err != nil {
		return err
	}
	list(a, rules, "No rules. `dshnode approval allow ID --always` makes one.", "ID,SESSION,MAY,IN TURNS,PATTERN", func(r api.StandingRule) row {
		turns := "unconfined"
		if r.Guest {
			turns += ", or for the guest " + r.Node.Name + " in " + r.Room.Name
		} else if r.Node.ID != "" {
			turns += ", or from " + r.Node.Name + " in " + cmp.Or(r.Room.Name, "direct messages")
		}
		return row{r.ID, r.Title, r.Capability, turns, r.Pattern}
	})
	return nil
}

func (a *app) listApprovals(ctx context.Context, _ []string) error {
	open, err := a.node.Approvals(ctx)
	if err != nil {
		return err
	}
	self, err := a.node.Status(ctx)
	if err != nil {
		return err
	}
	a.result(open, func() {
		if len(open) == 0 {
			a.note("Nothing is waiting for your approval.")
			return
		}
		for _, q := range open {
			a.out.wrapf("%s  %s from %s  %s", bold(q.ID), q.Kind, cyan(q.Requester), dim("expires in "+roundDuration(time.Until(q.ExpiresAt))))
			if q.Node.ID != self.ID {
				a.out.wrapf("  on the peer: %s", bold(q.Node.Name))
			}
			a.out.wrapf("  asks: %s", q.Capability)
			a.out.quote(q.Detail)
			if q.ForGuest {
				a.out.wrapf("  %s", yellow("It works for a guest, who may be able to read what comes of this."))
			}
			if q.Rule != "" {
				a.out.wrapf("  --always allows from now on%s:", alsoFor(q))
				a.out.quote(q.Rule)
			} else if q.Action == api.ActionWorker {
				a.out.wrapf("  %s", dim("No rule can cover a worker in a shared room, or one of a confined agent's."))
			} else if q.Kind == api.AskPermission && q.ForGuest && q.RuleFor == "" {
				a.out.wrapf("  %s", dim("No rule can cover a guest's work once it has left its thread or its pass has ended."))
			} else if q.Kind == api.AskPermission {
				a.out.wrapf("  %s", dim("No narrow rule can cover this, as with a redirection, a substitution or a hidden file."))
			}
		}
		id := "ID"
		if len(open) == 1 {
			id = open[0].ID
		}
		a.note("\nAnswer with `dshnode approval allow %s`, or with deny.", id)
	})
	return nil
}
