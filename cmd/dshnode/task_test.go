package main

import (
	"testing"

	"dshnode/node/api"
)

func TestATasksSummaryIsOneLine(t *testing.T) {
	if got := taskSummary(api.Task{Text: "fix it\r\n\tand test it\n"}); got != "fix it and test it" {
		t.Errorf("the summary is %q", got)
	}
}
