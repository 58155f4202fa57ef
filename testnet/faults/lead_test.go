package faults_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/faults"
	"dshnode/testnet/lab"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

// startModel serves a model that never says anything on a host's loopback, and returns the settings that lead to it.
func startModel(t *testing.T, host *lab.Host) (_ *model.Server, config string) {
	server := model.Start(t, model.Steps(model.Say(api.Silence)))
	forward := httputil.NewSingleHostReverseProxy(must.Get(url.Parse(server.URL))(t))
	forward.ErrorLog = log.New(io.Discard, "", 0) // a killed node hangs up
	proxy := httptest.NewUnstartedServer(forward)
	must.OK(t, proxy.Listener.Close())
	must.OK(t, host.Do(func() (err error) { proxy.Listener, err = net.Listen("tcp", "127.0.0.1:0"); return err }))
	proxy.Start()
	t.Cleanup(proxy.Close)
	// No person is there to extend a budget.
	return server, fmt.Sprintf("room: {wakeBudget: 1000000}\nengineSwitch: {engines: {deepseek: {baseUrl: %q}}}\n", proxy.URL+"/v1")
}

var stalled = regexp.MustCompile(`Notice: what you asked of the agent "([^"]+)".*\nIt is about a message by .*, quoted as: "(.* #\d+ )`)

// heard returns the notices that m's lead has read. A prompt has a mark of its own, so the same one twice is a
// request that was repeated within one turn.
func (m *member) heard() (all []faults.Heard) {
	prompts := map[string]bool{}
	for _, r := range m.model.Requests() {
		prompts[r.Prompt()] = true
	}
	for prompt := range prompts {
		for _, found := range stalled.FindAllStringSubmatch(prompt, -1) {
			all = append(all, faults.Heard{Key: found[2], Agent: found[1]})
		}
	}
	return all
}
