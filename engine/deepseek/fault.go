package deepseek

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"dshnode/engine"
	"dshnode/engine/quota"
)

var (
	errSilent     = errors.New("the model's server timed out")
	errUnfinished = errors.New("the model's server stopped before the answer was whole")
	errTooLong    = errors.New("the model's answer is too long")
	errLength     = errors.New("the model's answer was cut at its length limit")
	errFiltered   = errors.New("the server's content filter stopped the model's answer")
)

// complaint is an error in a server's own words.
type complaint string

func (c complaint) Error() string { return string(c) }

// fault is a request that failed. Its reason is in our own words, since a room sees it.
type fault struct {
	engine.Failure
	kind       faultKind
	status     int
	retryAfter time.Duration
	until      time.Time // when a limit ends, if the server said
	usedUp     bool      // an allowance is, though the server may have asked for a short wait
	context    int       // the size that an overflow named, in tokens
}

func (f *fault) Unwrap() error { return &f.Failure }

// faultKind says what may help.
type faultKind int

const (
	lasting      faultKind = iota // nothing that a turn can do
	passing                       // trying again
	limited                       // a longer wait than a turn makes, or money
	overflow                      // a shorter request
	noThoughts                    // a request without reasoning
	unknownModel                  // another model
	moderated                     // a request without some text
	refused                       // perhaps the same: the server didn't say
)

// Servers share no error codes, so these are the words that they use.
var (
	saysModerated = regexp.MustCompile(`content exists risk|moderation|flagged|content[ _](filter|policy|management)|data_?inspection`)
	saysOverflow  = regexp.MustCompile(`context[ _](length|size|window)|(prompt|input) is too long|too many tokens|token limit|maximum (prompt length|number of tokens)`)
	saysContext   = regexp.MustCompile(`context (?:length is|size \() ?(\d{3,9}) tokens`)
	saysThoughts  = regexp.MustCompile(`(?s)reasoning.*(unsupported|not permitted)|(extra_forbidden|unknown|unrecognized).*reasoning`)
	saysModel     = regexp.MustCompile(`model_not_found|model not exist|supported api model names|(invalid|unknown|not a valid) model|model\b[^,]{0,100}(not found|does not exist|retired)`)
)

func (x *exchange) explain(err error) *fault {
	text := err.Error()
	if x.key != "" { // some servers quote a key as they refuse it
		text = strings.ReplaceAll(text, x.key, "[the key]")
	}
	f := &fault{status: x.status, retryAfter: x.retryAfter}
	f.Err = errors.New(clip(text, 2<<10))
	if c, ok := errors.AsType[complaint](err); ok {
		said := strings.ToLower(string(c))
		f.kind, f.Reason = explainComplaint(x.status, said)
		if named := saysContext.FindStringSubmatch(said); named != nil {
			f.context = infallible(strconv.Atoi(named[1]))
		}
		if f.kind == passing {
			f.checkLimit(string(c))
		}
		return f
	}
	f.kind = passing
	switch {
	case errors.Is(err, errTooLong), errors.Is(err, errLength), errors.Is(err, errFiltered):
		f.kind, f.Failure = lasting, engine.Failure{Reason: err.Error()}
	case errors.Is(err, errSilent):
		f.Failure = engine.Failure{Reason: err.Error()}
	case errors.Is(err, errUnfinished):
		f.Reason = errUnfinished.Error()
	case x.status == 0:
		f.Reason = "the model's server could not be reached"
	case x.broken && x.streaming:
		f.Reason = "the model's stream was cut before its end"
	default:
		f.Reason = "the model's server sent something other than a chat-completions stream"
	}
	return f
}

const usedUp = "the account has reached its usage limit"

// checkLimit makes a limit of a fault that won't pass within a turn.
func (f *fault) checkLimit(said string) {
	now := time.Now()
	if f.retryAfter > 0 {
		f.until = quota.Believable(now.Add(f.retryAfter), now)
	} else if f.until = quota.Until(said, now); !f.until.IsZero() {
		f.retryAfter = f.until.Sub(now)
	}
	if f.usedUp = quota.UsedUp(said); f.usedUp {
		f.Reason = usedUp
	}
	if f.retryAfter > quota.Patience || f.usedUp && f.retryAfter <= 0 {
		f.kind = limited
	}
}

func explainComplaint(status int, said string) (faultKind, string) {
	badKey := fmt.Sprintf("the model's server refused the API key (HTTP %d): set a valid one in the node's environment and restart the node", status)
	badRequest := fmt.Sprintf("the model's server refused the request (HTTP %d): check the base URL and the model's name", status)
	switch {
	case status == http.StatusUnauthorized:
		return lasting, badKey
	case status == http.StatusPaymentRequired, quota.NoCredit(said):
		return limited, "the account's quota or balance is used up"
	case status == http.StatusTooManyRequests:
		return passing, "the model's server is at its rate limit (HTTP 429)"
	case quota.UsedUp(said):
		return passing, usedUp // checkLimit sees whether it passes soon enough
	case status < 500 && saysModerated.MatchString(said):
		return moderated, "the content filter of the model's server refused the request"
	case status == http.StatusRequestEntityTooLarge, saysOverflow.MatchString(said):
		return overflow, "the conversation is too long for the model: lower the setting contextTokens"
	case status == http.StatusRequestTimeout, status >= 500:
		return passing, fmt.Sprintf("the model's server failed (HTTP %d)", status)
	case status < 300:
		return passing, "the model's server failed in the middle of its answer"
	case saysThoughts.MatchString(said):
		return noThoughts, badRequest
	case saysModel.MatchString(said):
		return unknownModel, fmt.Sprintf("the model's server has no model of that name (HTTP %d): start a session with one that it has", status)
	case status == http.StatusForbidden: // or a firewall dislikes some text
		return refused, badKey
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity, status == http.StatusUnavailableForLegalReasons:
		return refused, badRequest
	}
	return lasting, badRequest
}
