package prompt

import "strings"

// describeCheckout says whether the session has its files and its branch to itself.
func (p Prompt) describeCheckout(out *lines) {
	if p.Branch != "" {
		out.add("Your workspace is a Git worktree with your own branch, %s. Commit there, and change no other branch. Git's folder lies "+
			"outside it, so if you have a sandbox, ask to run git's writing commands outside that.", quoted(p.Branch))
	}
	if !p.Shared {
		return
	}
	var who string
	if len(p.SharesWith) > 0 {
		titles := make([]string, len(p.SharesWith))
		for i, title := range p.SharesWith {
			titles[i] = quoted(title)
		}
		who = ", such as " + strings.Join(titles, ", ")
	}
	out.add("You share this Git checkout with other sessions%s. Its files, index and branch are theirs too: stage and commit only your own "+
		"changes, by path, and don't switch branches, stash, reset or clean unless you are asked to.", who)
}
