package api

// DeletedSession is a session that has been removed for good.
type DeletedSession struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Branch  string `json:"branch,omitempty"`  // of its worktree, which the repository keeps
	Warning string `json:"warning,omitempty"` // why its worktree stays, if somebody began to use that during the deletion
}
