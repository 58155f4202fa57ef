package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/engine/deepseek"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
	"dshnode/testnet/tiny"
)

// pong answers every message in the room, and then ends its turn.
var pong = tiny.Model{Call: `{"name": "chat_send", "arguments": {"room": "release", "text": "pong"}}`, Answer: "Answered."}

// onServer is a scene in which birch's agent uses a model server, with no setting but its address.
func onServer(t *testing.T, baseURL, name string) scene {
	t.Helper()
	hosts := cluster(t, testnet.Spec{Name: "alder"}, testnet.Spec{
		Name: "birch", Engines: []engine.Engine{deepseek.New()}, Env: []string{"DEEPSEEK_API_KEY=" + rig.Key},
		Config: fmt.Sprintf("engineSwitch: {engines: {deepseek: {baseUrl: %q, model: %s}}}", baseURL, name),
	})
	return meet(t, hosts[0], hosts[1])
}

func (s scene) answersPong(text string) {
	s.t.Helper()
	o := s.alder.wait(s.room, s.alder.post(s.room, text, s.worker.ID))
	must.OK(s.t, unless(o.OK, []any{o.Message.Deliveries, s.worker.transcript()}))
	equal(s.t, "replies", texts(o.Replies), "pong")
}

func TestTheMainJobOnEveryModelServer(t *testing.T) {
	for name, start := range map[string]func(*testing.T) scene{
		"llama.cpp": func(t *testing.T) scene { return onServer(t, pong.LlamaCpp(t, 16<<10), tiny.Name) },
		"Ollama":    func(t *testing.T) scene { return onServer(t, pong.Ollama(t, 16<<10), tiny.Name) },
		"DeepSeek's rules": func(t *testing.T) scene {
			script := model.Steps(chatSend("release", "pong").Thinking("They want an answer."), model.Say("Answered."))
			return onServer(t, model.Start(t, script).URL, "deepseek-flash")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			for range 2 {
				for i := range 10 {
					s.answersPong(fmt.Sprint("ping ", i))
				}
				s.birch.restart()
			}
			s.answersPong(strings.Repeat("A line of a long log.\n", 1400)) // 30 KB, and as many tokens
			s.answersPong("and a short one")
		})
	}
}

// The tiny model takes a token for each byte, so the instructions and the tools alone overfill 4,096.
func TestAContextThatIsTooSmallFailsTheTurnAndSaysWhatToSet(t *testing.T) {
	for setting, start := range map[string]func(*testing.T) string{
		"--ctx-size":            func(t *testing.T) string { return pong.LlamaCpp(t, 4096) },
		"OLLAMA_CONTEXT_LENGTH": func(t *testing.T) string { return pong.Ollama(t, 0) },
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			s := onServer(t, start(t), tiny.Name)
			for _, text := range []string{strings.Repeat("word ", 6000), "ping"} {
				contains(t, "the reason", s.ends(s.alder.post(s.room, text, s.worker.ID), api.Failed).Detail, "4096 tokens", setting)
			}
		})
	}
}

func TestAModelThatNeverCallsAToolAnswersAndFallsSilent(t *testing.T) {
	t.Parallel()
	polite := tiny.Model{Answer: "Thanks!"}
	s := onServer(t, polite.LlamaCpp(t, 16<<10), tiny.Name)
	s.answered(s.alder.post(s.room, "Are the tests green?", s.worker.ID), polite.Answer)

	other := s.birch.newModelAgent("other").joins(s.alder, s.room)
	opening := s.birch.send(s.room, api.Post{Text: "Hello.", Mentions: []string{s.worker.ID}, As: other.ID})
	s.answered(opening, polite.Answer)
	// A turn posts before it ends, so once every delivery is done nothing is left that could start another.
	var turns int
	eventually(t, func() error {
		messages, _ := s.alder.read(s.room)
		turns = 0
		for _, m := range messages[slices.IndexFunc(messages, func(m api.Message) bool { return m.ID == opening.ID }):] {
			for _, d := range m.Deliveries {
				if turns++; d.State != api.Done {
					return unless(false, m)
				}
			}
		}
		return nil
	})
	equal(t, "turns", []int{turns}, 2)
}
