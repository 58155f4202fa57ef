package server

import (
	"dshnode/node/api"
	"dshnode/node/guard"
	"dshnode/node/workers"
)

func workerOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "newWorker", Route: "POST /v1/workers", Callers: Anyone, Does: "start a worker",
			Doc: "Start a worker for the calling agent; the person may not. It waits for a permission, unless a rule gives that. " +
				"A repeat waits for the same approval, and returns the same worker.",
			Answers: created("The worker."),
		}, func(c *call, in body[api.NewWorker]) (api.Worker, error) {
			if err := c.Workers.MayLead(c.who); err != nil {
				return api.Worker{}, err
			}
			return c.Workers.Start(c.ctx, c.who.Session, in.Body)
		}).orHeld(func(c *call, in *body[api.NewWorker]) (*guard.Write, error) {
			return &guard.Write{Start: &guard.Start{Asked: in.Body}}, c.Workers.MayLead(c.who)
		}),
	}
}

func (in ofTurn) stop() workers.Stop {
	return workers.Stop{Worker: in.Session, Cancel: true, Message: string(in.Message)}
}

func (in archiving) stop() workers.Stop {
	return workers.Stop{Worker: in.Session, Cancel: in.Cancel, Archive: true}
}

func holdStop(c *call, how workers.Stop) (*guard.Write, error) {
	return &guard.Write{Stop: &how}, c.Workers.MayStop(c.who.Session)
}
