package model

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Limit refuses as each service does once an allowance is used up, and says that it is back at until.
func Limit(until time.Time) Step { return Step{limited: true, until: until} }

// NoCredit refuses as each service does when the account needs money. None names a time.
func NoCredit() Step { return Step{limited: true} }

// rejection is an HTTP error in one service's own shape.
type rejection struct {
	status int
	header map[string]string
	body   object
}

func (r rejection) write(w http.ResponseWriter) {
	for name, value := range r.header {
		w.Header().Set(name, value)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	fmt.Fprint(w, encode(r.body))
}

// secondsTo rounds up, so that a program never comes back early.
func secondsTo(until time.Time) int { return int((time.Until(until) + time.Second - 1) / time.Second) }

// limit is OpenAI's cap on requests a day, or DeepSeek's empty balance.
func (completions) limit(until time.Time) rejection {
	if until.IsZero() {
		return rejection{status: http.StatusPaymentRequired, body: object{"error": object{
			"message": "Insufficient Balance", "type": "unknown_error", "param": nil, "code": "invalid_request_error",
		}}}
	}
	wait := secondsTo(until)
	return rejection{http.StatusTooManyRequests, map[string]string{"Retry-After": strconv.Itoa(wait)}, object{"error": object{
		"message": fmt.Sprintf("Rate limit reached on requests per day (RPD). Please try again in %s.", time.Duration(wait)*time.Second),
		"type":    "requests", "param": nil, "code": "rate_limit_exceeded",
	}}}
}

// limit is that of a subscription's five hours, or an API account's empty balance.
func (messages) limit(until time.Time) rejection {
	body := func(kind, message string) object {
		return object{"type": "error", "error": object{"type": kind, "message": message}}
	}
	if until.IsZero() {
		return rejection{status: http.StatusBadRequest, body: body("invalid_request_error", "Your credit balance is too low to access the Anthropic API.")}
	}
	return rejection{http.StatusTooManyRequests, map[string]string{
		"Retry-After":                        strconv.Itoa(secondsTo(until)),
		"Anthropic-Ratelimit-Unified-Status": "rejected",
		"Anthropic-Ratelimit-Unified-Reset":  strconv.FormatInt(until.Unix(), 10),

		"Anthropic-Ratelimit-Unified-Representative-Claim": "five_hour",
	}, body("rate_limit_error", "This request would exceed your account's rate limit.")}
}

// limit is that of a ChatGPT plan, or an API account's spent quota.
func (responses) limit(until time.Time) rejection {
	problem := object{"type": "insufficient_quota", "code": "insufficient_quota", "param": nil, "message": "You exceeded your current quota."}
	if !until.IsZero() {
		problem = object{
			"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus",
			"resets_at": until.Unix(), "resets_in_seconds": secondsTo(until),
		}
	}
	return rejection{status: http.StatusTooManyRequests, body: object{"error": problem}}
}

// limit is a quota of requests a day, or spent prepayment.
func (gemini) limit(until time.Time) rejection {
	problem := object{"code": http.StatusTooManyRequests, "status": "RESOURCE_EXHAUSTED", "message": "Your prepayment credits are depleted."}
	if !until.IsZero() {
		const kind = "type.googleapis.com/google.rpc."
		wait := secondsTo(until)
		problem["message"] = fmt.Sprintf("You exceeded your current quota. Please retry in %s.", time.Duration(wait)*time.Second)
		problem["details"] = []object{
			{"@type": kind + "QuotaFailure", "violations": []object{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel", "quotaValue": "250"}}},
			{"@type": kind + "RetryInfo", "retryDelay": fmt.Sprintf("%ds", wait)},
		}
	}
	return rejection{status: http.StatusTooManyRequests, body: object{"error": problem}}
}
