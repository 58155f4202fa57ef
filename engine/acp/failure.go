package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
)

const (
	authRequired = -32000 // the protocol's error code

	tokenLimit = "reached its model's token limit"

	// Troubles that a driver's watch can report, in words that causeOf knows.
	streamInterrupted = "stream interrupted"
	answerBlocked     = "blocked by a content filter"
	threadFailed      = "the thread ended in an error"
)

// cause is why a program's model gave no answer.
type cause struct {
	words  *regexp.Regexp
	reason string // empty for a bad login, where each program has its own advice
	// content says that it lies in what the model was sent, so that the same request would fail again.
	content bool
}

// The protocol has a code only for a missing login, so other causes are told by the program's
// words. The first that matches counts.
var causes = []cause{
	{
		regexp.MustCompile(`(?i)content exists risk|moderat|flagged|content[ _-]?(filter|policy|management)|usage polic|invalid_prompt|inappropriate content|prohibited_content`),
		"was refused by its model's content filter: reword the message", true,
	},
	{
		regexp.MustCompile(`(?i)context[ _]?(length|window|size|overflow)|prompt is too long|input token count|(request|payload|entity) too large\W*$`),
		"sent more than fits its model's context: send a shorter message", true,
	},
	{regexp.MustCompile(`reason: max_output_tokens`), tokenLimit, false},
	{
		regexp.MustCompile(`(?i)\b(402|429)\b|rate[ _-]?limit|too many requests|quota|usage ?limit|resource_exhausted|insufficient (balance|credits)|credit balance`),
		"hit its model's rate limit or quota: try again later", false,
	},
	{regexp.MustCompile(`(?i)\b40[13]\b|unauthori[sz]ed|authenticat|api[ _-]?key|not logged in|IneligibleTier|no longer supported for Gemini`), "", false},
	{regexp.MustCompile(`(?i)ECONNREFUSED|ENOTFOUND|fetch failed|(cannot|unable to) connect|error sending request`), "could not reach its model", false},
	{
		regexp.MustCompile(`(?i)stream (was )?(disconnected|interrupted|closed|ended)|terminated|premature|connection (reset|closed)|incomplete`),
		"lost its model's stream before the answer ended: try again", false,
	},
	{
		regexp.MustCompile(`(?i)(code|status|error|http)\W{1,4}5\d\d\b|server[ _]error|overloaded|high demand|at capacity|service unavailable|bad gateway|time(d )?out`),
		"got an error from its model's server: try again later", false,
	},
	// It follows the passing causes, whose words may name a model such as flash-image.
	{regexp.MustCompile(`(?i)\bimage(s|_url)?\b|multimodal`), "had an image refused by its model's server", true},
	{
		// opencode gives no status, but tries again until an error is one that would come again.
		regexp.MustCompile(`(?i)(code|status|error|http)\W{1,4}4(00|13|22)\b|bad request|invalid_(request|argument)|"APIError"`),
		"had its request refused by its model's server, whose words are in the session's log", true,
	},
}

func causeOf(err error) cause {
	if needsLogin(err) {
		return cause{}
	}
	for _, c := range causes {
		if c.words.MatchString(err.Error()) {
			return c
		}
	}
	return cause{reason: "reported an error, which is in the session's log"}
}

// failure makes an error whose reason is a sentence about the program.
func (d driver) failure(err error, format string, args ...any) error {
	return &engine.Failure{Reason: d.name + " " + fmt.Sprintf(format, args...), Err: err}
}

// classify picks a reason for an error that the program reported. None of its words reach the reason.
func (d driver) classify(err error) string {
	return cmp.Or(causeOf(err).reason, "is not logged in, or its API key was refused: "+d.login)
}

func needsLogin(err error) bool {
	answer, ok := errors.AsType[*sdk.RequestError](err)
	return ok && answer.Code == authRequired
}

// gone reports whether the program is lost. The SDK gives that the same type and code as
// an error that the program sent, so this goes by the state of the connection.
func (a *agent) gone() bool {
	select {
	case <-a.conn.Done():
		return true
	default:
		return a.conn.writeFailed.Load()
	}
}

// refused reports whether a running program, which is logged in, said no to a request.
func (a *agent) refused(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !a.gone() && !needsLogin(err)
}

// explain ends the program, and turns the error of a request into a Failure.
func (a *agent) explain(err error) error {
	gone := a.gone()
	a.conn.close()
	if _, ok := errors.AsType[*engine.Failure](err); ok {
		return err
	}
	full := err
	if complaints := a.conn.stderr.Take(); complaints != "" {
		full = fmt.Errorf("%w\n%s", err, complaints)
	}
	switch d, late := a.driver, errors.Is(err, context.DeadlineExceeded); {
	case (gone || late) && a.conn.garbled.Load():
		return d.failure(full, "wrote garbage instead of ACP messages: check its version and the engine's command setting")
	case late:
		return d.failure(full, "did not start within %.0f minutes", openLimit.Minutes())
	case gone && !needsLogin(err):
		if exit, ok := errors.AsType[*proc.ExitError](a.conn.process.Wait()); ok {
			return d.failure(full, "ended unexpectedly with %s", exit)
		}
		return d.failure(full, "ended unexpectedly")
	}
	return a.driver.failure(full, "%s", a.driver.classify(err))
}

// trouble returns what the driver's watch found wrong with a turn that has ended.
func (t *turn) trouble() error {
	switch trouble := t.health.trouble; trouble {
	case "":
		return nil
	case threadFailed: // only then are the last words the program's, and not its model's
		return fmt.Errorf("%s: %s", trouble, t.said)
	default:
		return errors.New(trouble)
	}
}

// verdict judges a turn that the program ended without an error.
func (d driver) verdict(stop sdk.StopReason, t *turn) error {
	switch err := t.trouble(); {
	case err != nil && stop != sdk.StopReasonMaxTokens && stop != sdk.StopReasonMaxTurnRequests:
		return d.failure(err, "%s", d.classify(err))
	case stop == sdk.StopReasonEndTurn:
		return nil
	case stop == sdk.StopReasonCancelled && t.denied: // Codex has no other way to take some refusals
		return nil
	case stop == sdk.StopReasonMaxTokens:
		return d.failure(nil, tokenLimit)
	case stop == sdk.StopReasonMaxTurnRequests:
		return d.failure(nil, "reached its limit of steps in a turn")
	case stop == sdk.StopReasonRefusal:
		return d.failure(nil, "refused to go on")
	}
	return d.failure(fmt.Errorf("stop reason %q", stop), "stopped before the turn was finished")
}
