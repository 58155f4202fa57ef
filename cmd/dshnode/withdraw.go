package main

import (
	"context"

	"dshnode/node/api"
)

func (a *app) roomWithdraw() command {
	return command{
		use:   "withdraw ROOM ID",
		short: "Erase a message's text, and drop its deliveries that have not started.",
		long: `Withdrawing a task's offer also cancels the task, and stops its turn.

Its author may, and so may the person on the room's owner. If the owner is away, the request is
queued and the exit code is 3. Whatever a person or a model has already seen, and any earlier export
or backup, stays as it is: replace a key that has leaked.`,
		example: "dshnode room withdraw release m_7dq2xkc5nmw3b6fa\ndshnode room withdraw release 104    # the message #104",
		prints:  api.Message{},
		run: func(ctx context.Context, args []string) error {
			m, err := a.node.Withdraw(ctx, args[0], args[1])
			if err := a.confirm(m, err, "%s", withDetail(textf("%s is %s", withdrawal(m), state(m.State)), m.Detail)); err != nil {
				return err
			}
			if m.Task != nil && m.Task.Action == api.Offer {
				a.note("%s", dim("It was a task's offer. If the task is open, this cancels it and stops its turn."))
			}
			a.note("%s", dim("That does not take back what has been read. If it held a secret, replace the secret."))
			return waitingIf(m.State == api.Queued)
		},
	}
}

func withdrawal(m api.Message) text {
	if m.State == api.Queued {
		return textf("The withdrawal of %s", m.ID)
	}
	return textf("The message %s", m.ID)
}
