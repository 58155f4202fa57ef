package server

import (
	"cmp"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

type (
	ofApproval struct {
		Approval string `path:"approval" doc:"An approval's id, or a prefix of it."`
	}
	allowing struct {
		ofApproval
		Always bool        `query:"always" doc:"For a permission prompt, also store the rule that the approval offers, if it offers one."`
		Rule   rulePattern `query:"rule" doc:"For a permission prompt, also store the rule with this pattern."`
	}
	denying struct {
		ofApproval
		Reason string `query:"reason" doc:"For a permission prompt, words for the agent: at most 4 KiB."`
	}
	ofRule struct {
		Rule string `path:"rule" doc:"A rule's id, or a prefix of it."`
	}
)

func approvalOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "listApprovals", Route: "GET /v1/approvals", Does: "list approvals", Doc: "List the open approvals.",
			Answers: ok("This node's, and then those of each online peer that gave it `approve`, oldest first."),
		}, func(c *call, _ none) ([]api.Approval, error) { return c.Desk.List() }),

		declare(Spec{
			ID: "recentApprovals", Route: "GET /v1/approvals/recent", Does: "list approvals",
			Doc:     "List the approvals that ended last, here and on the peers that gave the grant `approve`.",
			Answers: ok("Up to 50, newest first. A permission and a direct message keep the first 4 KiB of their detail."),
		}, func(c *call, _ none) ([]api.Approval, error) { return c.Desk.Recent() }),

		declare(Spec{
			ID: "showApproval", Route: "GET /v1/approvals/{approval}/state", Does: "see an approval", Doc: "Get one approval, open or ended.",
			Answers: ok("The approval, if it is this node's or a peer lists it."),
		}, func(c *call, in ofApproval) (api.Approval, error) { return c.Desk.Find(in.Approval) }),

		declare(Spec{
			ID: "sessionApprovals", Route: "GET /v1/sessions/{session}/approvals", Does: "list a session's approvals",
			Doc:     "List the approvals that concern a session.",
			Answers: ok("The open ones, oldest first, and then those that ended lately, newest first."),
		}, func(c *call, in ofSession) ([]api.Approval, error) {
			session, err := c.Bridge.Find(in.Session)
			if err != nil {
				return nil, err
			}
			return c.Approvals.About(session.ID)
		}).managed(),

		declare(Spec{
			ID: "allowApproval", Route: "POST /v1/approvals/{approval}/allow", Does: "decide an approval", Answers: ok("The approval."),
			Doc: "Say yes. For an approval of the kind `write`, it answers once the write is done or has failed.",
		}, func(c *call, in allowing) (api.Approval, error) {
			return c.Desk.Decide(c.ctx, in.Approval, approval.Answer{Allow: true, Always: in.Always, Rule: string(in.Rule)})
		}),

		declare(Spec{
			ID: "denyApproval", Route: "POST /v1/approvals/{approval}/deny", Does: "decide an approval", Doc: "Say no.", Answers: ok("The approval."),
		}, func(c *call, in denying) (api.Approval, error) {
			return c.Desk.Decide(c.ctx, in.Approval, approval.Answer{Reason: in.Reason})
		}),

		declare(Spec{
			ID: "listRules", Route: "GET /v1/rules", Does: "list rules",
			Doc:     "List the standing permissions of this node's sessions. A peer needs the grant `approve` too.",
			Answers: ok("The rules, by their sessions' titles."),
		}, listRules).managed(),

		declare(Spec{
			ID: "revokeRule", Route: "DELETE /v1/rules/{rule}", Does: "revoke a rule",
			Doc: "End a rule. A peer needs the grant `approve` too.", Answers: ok("The rule that has ended."),
		}, func(c *call, in ofRule) (api.StandingRule, error) {
			if err := c.mayKeepRules(); err != nil {
				return api.StandingRule{}, err
			}
			r, err := c.Bridge.Rules.Revoke(in.Rule)
			return c.Workers.ShowRule(r), err
		}).managed(),
	}
}

// mayKeepRules refuses a manager that could not have made a rule.
func (c *call) mayKeepRules() error {
	if c.manager == nil {
		return nil
	}
	return c.Weave.CheckGrant(*c.manager, api.GrantApprove)
}

// listRules gives each rule's room its present name. A rule holds by the room's id.
func listRules(c *call, _ none) ([]api.StandingRule, error) {
	if err := c.mayKeepRules(); err != nil {
		return nil, err
	}
	rules, err := c.Bridge.Rules.List()
	if err != nil {
		return nil, err
	}
	for i, r := range rules {
		rules[i] = c.Workers.ShowRule(r)
	}
	return rules, c.Store.View(func(tx *store.Tx) error {
		for i, r := range rules {
			rules[i].Room.Name = cmp.Or(c.Rooms.NameOf(tx, r.Room.ID), r.Room.Name)
		}
		return nil
	})
}
