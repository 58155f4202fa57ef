package prompt

import "dshnode/node/api"

// Worker is what a lead is told of a worker that has written to it.
type Worker struct {
	Branch   string
	Archived bool
}

// describeTeam tells a lead where its worker's work is, and a worker how its work is collected.
func (p Prompt) describeTeam(out *lines, w api.Wake) {
	if worker, own := p.Workers[w.From.ID]; own {
		out.add("That agent is your worker. What it has committed is on the branch %s of your repository, which you can merge.", quoted(worker.Branch))
	}
	if p.ForLead && Assigns(w) {
		out.add("That agent is your lead, and collects your work from your branch. Commit it there before you report.")
	}
}

// mayOfferAgain reports whether a person has stopped only a turn of the session's own worker. A person who wants the work
// to end cancels the task, or archives the worker.
func (p Prompt) mayOfferAgain(w api.Wake) bool {
	worker, own := p.Workers[w.From.ID]
	s := w.Stall
	return own && !worker.Archived && s != nil && s.Task != "" && s.State == api.Interrupted && s.StoppedBy == api.StoppedByPerson
}
