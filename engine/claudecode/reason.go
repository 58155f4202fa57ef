package claudecode

import (
	"net/http"
	"strings"
)

// reason says why a turn failed, given the kind of its last API error and the event that ended it.
// A room sees it, so it is never made of Claude Code's own text.
func (a *agent) reason(kind string, e event) string {
	mentions := func(words string) bool { return strings.Contains(strings.ToLower(e.Result), words) }
	loggedOut := e.APIError == "no_credential" || mentions("not logged in")
	switch {
	case loggedOut && a.keyDeclined:
		return "Claude Code is not logged in, and was told not to use ANTHROPIC_API_KEY: run `claude auth login` on its node, or accept the key in its /config"
	case loggedOut:
		return "Claude Code is not logged in: run `claude auth login` on its node, or set ANTHROPIC_API_KEY"
	case moderated(e):
		return "Claude Code's model server refused the content of this turn (moderation): reword the message"
	case kind == "authentication_failed":
		return "Claude Code's API key or login was refused: check ANTHROPIC_API_KEY, or run `claude auth login` on its node"
	case kind == "rate_limit", e.Status == http.StatusTooManyRequests:
		return "Claude Code reached a rate limit: retry later"
	case kind == "model_not_found", e.Status == http.StatusNotFound:
		return "Claude Code's model does not exist, or its account may not use it"
	case e.Ending == "prompt_too_long", mentions("prompt is too long"):
		return "this turn does not fit the context of Claude Code's model: send less at once"
	case e.Status == http.StatusRequestEntityTooLarge:
		return "this turn is too large for Claude Code's model server: send less at once"
	case kind == "max_output_tokens":
		return "the answer of Claude Code's model was longer than its output limit"
	case e.Status >= http.StatusInternalServerError:
		return "Claude Code's model server is failing or overloaded: retry later"
	case e.Status >= http.StatusBadRequest:
		return "Claude Code's model server refused the request"
	case e.APIError == "unexpected_response", mentions("stream"), mentions("mid-response"):
		return "the stream from Claude Code's model server was cut or malformed"
	case kind != "":
		return "Claude Code could not reach its model server, or the stream was cut"
	}
	return "Claude Code could not finish the turn"
}
