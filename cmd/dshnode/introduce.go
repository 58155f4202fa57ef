package main

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) peerIntroduce() command {
	var (
		allow []string
		all   bool
	)
	return command{
		use:   "introduce PEER [PEER]",
		short: "Pair two nodes that you manage with each other.",
		long: `It needs no ticket and no login. Both must be online, and one must be able to reach the other,
directly or through a relay. A repeat only adds grants.

--allow applies both ways, and gives only grants that you hold on the node that gives them.
With --all, a pair that fails stops no other, and the exit code is 1.`,
		example: `dshnode peer introduce desk vps --allow wake
dshnode peer introduce desk --all    # with every other peer that you manage`,
		prints: []api.Introduction{},
		flags: func(f *pflag.FlagSet) {
			f.StringArrayVar(&allow, "allow", nil, "have the two give each other each `GRANT` of a comma-separated list")
			f.BoolVar(&all, "all", false, "pair it with every other peer that you manage")
		},
		run: func(ctx context.Context, args []string) error {
			if all == (len(args) == 2) {
				return api.Errorf(api.Usage, "name two nodes, or one with --all; see `dshnode peer introduce --help`")
			}
			req := api.Introduce{A: args[0], B: append(args, "")[1], All: all, Grants: parseGrants(allow)}
			pairs, err := a.node.Introduce(ctx, req)
			if err != nil {
				return err
			}
			return a.reportIntroductions(pairs, req.Grants)
		},
	}
}

func (a *app) reportIntroductions(pairs []api.Introduction, grants []api.Grant) error {
	var given text
	if len(grants) > 0 {
		given = textf(" Each has given the other %s.", grantList(grants))
	}
	a.result(pairs, func() {
		for _, p := range pairs {
			switch p.State {
			case api.NewlyPaired:
				a.out.printf("Paired %s with %s.%s", bold(p.A.Name), bold(p.B.Name), given)
			case api.AlreadyPaired:
				a.out.printf("%s was already paired with %s.%s", bold(p.A.Name), bold(p.B.Name), given)
			case api.IntroductionFailed:
				a.note("%s %s with %s: %s", red("failed:"), p.A.Name, p.B.Name, p.Error)
			}
		}
	})
	var (
		failed []string
		code   api.Code
	)
	for _, p := range pairs {
		if p.Error != nil {
			failed, code = append(failed, p.B.Name), p.Error.Code
		}
	}
	if len(failed) > 0 {
		return api.Errorf(code, "it failed for %d of %d: %s; it is safe to run again", len(failed), len(pairs), strings.Join(failed, ", "))
	}
	return nil
}
