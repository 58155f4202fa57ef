package web

import "context"

func (s *site) shutOut(ctx context.Context, f form) (outcome, error) {
	return done(s.node.ShutOut(ctx, f.Get("browser")))
}
