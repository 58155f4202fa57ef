package claudecode

import "dshnode/engine"

// finalWords finds a turn's answer among its events. The result's own text won't do: when the model reaches its limit
// of tokens, Claude Code has it go on in another message, and gives only that one.
type finalWords struct {
	engine.Draft
	message   string // the id of the latest
	finished  bool   // the model chose to end it
	continued bool   // the next one is the rest of it
}

func (w *finalWords) see(e event) {
	switch {
	case e.Parent != "", e.Error != "":
	case e.Stream.Type == "message_delta":
		w.finished = e.Stream.Delta.Stop == "end_turn"
	case e.Type == "user" && e.Synthetic:
		w.continued = !w.finished
	case e.Type == "assistant":
		if e.Message.ID != w.message && !w.continued {
			w.Reset()
		}
		w.message, w.finished, w.continued = e.Message.ID, e.Message.Stop == "end_turn", false
		for _, b := range e.Message.Content {
			switch b.Type {
			case "text":
				w.Add(b.Text)
			case "tool_use", "server_tool_use":
				w.Reset()
			}
		}
	}
}
