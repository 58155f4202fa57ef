package web

import (
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAQueuedPostShowsHowFarItsFilesHaveCome(t *testing.T) {
	m := api.Message{
		ID: "m_1", State: api.Queued, Content: api.Content{Files: []api.File{{Name: "ci.log", Size: 4 << 20}}},
		Moving: &api.FileProgress{Done: 1 << 20, Total: 4 << 20},
	}
	f := &frame{language: loadLanguages()[english], zone: time.UTC}
	var page strings.Builder
	must.OK(t, f.templates.ExecuteTemplate(&page, "message", with2(new(site).messageRow(f, scene{}, m), "r_1")))
	for _, want := range []string{"ci.log", "data-moving", `<progress max="4194304" value="1048576"`, "1.0 MiB of 4.0 MiB", "on their way"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("no %q in %s", want, &page)
		}
	}
}
