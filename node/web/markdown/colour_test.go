package markdown

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestEveryLanguageKeepsItsCodeWhole(t *testing.T) {
	const code = "# a <b> 好\r\nif (x == 1) { return \"s\" } // c\n$ ls\n<?php echo 1 ?><script>a</script>"
	spans := regexp.MustCompile(`</?span[^>]*>`)
	for name := range languages() {
		for _, within := range []time.Duration{time.Minute, time.Nanosecond} {
			var out strings.Builder
			colour(&out, code, name, within)
			if got := html.UnescapeString(spans.ReplaceAllString(out.String(), "")); got != code {
				t.Errorf("%s within %v: got %q", name, within, got)
			}
		}
	}
}
