package api

import "fmt"

// Verdict is how one of the doctor's checks came out.
type Verdict string

// The verdicts.
const (
	CheckOK   Verdict = "ok"
	CheckWarn Verdict = "warn" // worth knowing, but nothing that is in use is broken
	CheckFail Verdict = "fail"
)

// Check is one thing that the doctor has tried.
type Check struct {
	Name    string  `json:"name"`              // the kind of thing, such as disk or peer
	Subject string  `json:"subject,omitempty"` // which one, where there can be several
	State   Verdict `json:"state"`
	Detail  string  `json:"detail"`        // what was found
	Fix     string  `json:"fix,omitempty"` // what to do, unless it is ok
}

// Pass returns the check as passed, with what was found.
func (c Check) Pass(format string, args ...any) Check {
	c.State, c.Detail = CheckOK, fmt.Sprintf(format, args...)
	return c
}

// Warn returns the check as a warning.
func (c Check) Warn(detail, fix string) Check {
	c.State, c.Detail, c.Fix = CheckWarn, detail, fix
	return c
}

// Fail returns the check as failed.
func (c Check) Fail(detail, fix string) Check {
	c.State, c.Detail, c.Fix = CheckFail, detail, fix
	return c
}
