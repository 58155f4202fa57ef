package main

import (
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const grantsHelp = `A grant is a right that this node gives to a peer:
  list      see the titles and folder names of all sessions, not only those in a room with it
  wake      invite and message this node's sessions without asking; it includes list
  approve   its person may decide this node's approvals
  manage    its person may control this node's sessions and rooms, which amounts to a shell here`

func (a *app) peer() command {
	return command{
		use:     "peer",
		short:   "List paired nodes, and set what they may do.",
		long:    grantsHelp,
		example: "dshnode peer list\ndshnode peer allow birch wake",
		sub: []command{{
			use:   "list",
			short: "List the paired nodes, and say which can be reached.",
			long: `It says why the others can't. In JSON, grants is what this node has given a peer, and granted is
what the peer has given this node.`,
			example: "dshnode peer list",
			prints:  []api.Peer{},
			run: func(ctx context.Context, _ []string) error {
				peers, err := a.node.Peers(ctx)
				if err != nil {
					return err
				}
				list(a, peers, "No peers yet. Pair with another node: dshnode pair", "NAME,STATE,GRANTS,VERSION,ID", func(p api.Peer) row {
					return row{p.Name, peerState(p), grantList(p.Grants), p.Version, dim(p.ID)}
				})
				for _, p := range peers {
					if p.State != api.Online && p.LastError != "" {
						a.note("%s: %s", p.Name, p.LastError)
					}
				}
				return nil
			},
		}, {
			use:     "allow PEER GRANT...",
			short:   "Give a peer rights on this node.",
			long:    grantsHelp,
			example: "dshnode peer allow birch wake",
			prints:  api.Peer{},
			run:     a.setGrants(true),
		}, {
			use:     "deny PEER GRANT...",
			short:   "Take rights away from a peer.",
			long:    grantsHelp,
			example: "dshnode peer deny birch wake approve",
			prints:  api.Peer{},
			run:     a.setGrants(false),
		}, a.peerIntroduce(), a.peerConfirm(), a.peerLost(), {
			use:     "rename PEER NAME",
			short:   "Change what this node calls a peer.",
			example: "dshnode peer rename birch workstation",
			prints:  api.Peer{},
			run: func(ctx context.Context, args []string) error {
				p, err := a.node.RenamePeer(ctx, args[0], args[1])
				return a.confirm(p, err, "Renamed to %s.", bold(p.Name))
			},
		}, {
			use:     "remove PEER",
			short:   "Unpair from a node.",
			long:    "Its members leave this node's rooms, and this node loses its links to the peer's rooms.",
			example: "dshnode peer remove birch",
			prints:  api.Peer{},
			run: func(ctx context.Context, args []string) error {
				p, err := a.node.RemovePeer(ctx, args[0])
				return a.confirm(p, err, "Unpaired from %s.", bold(p.Name))
			},
		}},
	}
}

func (a *app) setGrants(allow bool) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		grants := parseGrants(args[1:])
		p, err := a.node.SetGrants(ctx, args[0], grants, allow)
		if !allow && slices.ContainsFunc(grants, p.Implied) {
			a.note("%s still sees every session, because wake includes list. Deny wake too.", p.Name)
		}
		return a.confirm(p, err, "Grants of %s on this node: %s.", bold(p.Name), grantList(p.Grants))
	}
}

// parseGrants splits lists such as "wake, approve". The node says which grants exist.
func parseGrants(lists []string) []api.Grant {
	var grants []api.Grant
	for name := range strings.FieldsSeq(strings.ReplaceAll(usertext.Fold(strings.Join(lists, " ")), ",", " ")) {
		grants = append(grants, api.Grant(name))
	}
	return grants
}

func grantList(grants []api.Grant) string {
	if len(grants) == 0 {
		return "none"
	}
	names := make([]string, len(grants))
	for i, g := range grants {
		names[i] = string(g)
	}
	return strings.Join(names, ",")
}

func peerState(p api.Peer) text {
	switch {
	case p.Suspended:
		return red("suspended")
	case p.Unconfirmed:
		return yellow("unconfirmed")
	case p.State == api.Online:
		return textf("%s via %s", state(p.State), p.Via)
	case p.LastSeen != nil:
		return textf("%s, seen %s", state(p.State), ago(*p.LastSeen))
	}
	return state(p.State)
}
