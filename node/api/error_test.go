package api

import (
	"context"
	"fmt"
	"io"
	"testing"
)

func TestCodesSurviveWrappingAndOnlyVerdictsAreFinal(t *testing.T) {
	for _, c := range []struct {
		err   error
		code  Code
		final bool
	}{
		{Errorf(Forbidden, "no"), Forbidden, true},
		{Errorf(Limit, "too long"), Limit, true},
		{Errorf(DiskFull, "later"), DiskFull, false},
		{Errorf(Busy, "later"), Busy, false},
		{context.DeadlineExceeded, Unanswered, false},
		{context.Canceled, Unanswered, false},
		{io.EOF, Internal, false},
	} {
		err := fmt.Errorf("post: %w", c.err)
		if got := AsError(err); *got != (Error{c.code, err.Error()}) || Final(err) != c.final {
			t.Errorf("%v: %+v, final: %v", err, *got, Final(err))
		}
	}
	if AsError(nil) != nil || CodeOf(nil) != "" || Final(nil) {
		t.Error("nil counts as an error")
	}
}
