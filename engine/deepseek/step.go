package deepseek

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"dshnode/engine"
	"dshnode/node/api"
)

// step gets the model's next message. A request that the server refuses is changed and sent again,
// where that can help. Each change either happens once or makes the request smaller, so this ends.
func (t *turn) step(ctx context.Context, l *loop) (message, error) {
	if err := ctx.Err(); err != nil {
		return message{}, err
	}
	if t.steps == t.MaxSteps {
		return message{}, &engine.Failure{Reason: fmt.Sprintf(
			"the turn reached its limit of %d steps: send another message to go on, or raise the setting maxSteps", t.MaxSteps)}
	}
	t.steps++
	for removals := 0; ; {
		messages, err := t.fitted(l)
		if err != nil {
			return message{}, err
		}
		a, err := t.ask(ctx, l, messages)
		f, faulty := errors.AsType[*fault](err)
		if faulty && f.kind == overflow {
			t.narrow(l, messages, f.context)
			continue // with nothing saved, so that a context that is too small for any request costs no history
		}
		if size(messages) < size(l.log.messages) {
			t.Record(api.EntryNotice, l.label, "parts of the conversation were shortened or removed to fit the model's context")
			t.NoteForgetting()
			if err := l.log.replace(messages); err != nil {
				return message{}, err
			}
		}
		switch {
		case err == nil:
			t.calibrate(l.overhead+size(messages), a.tokens.Input)
			return a.message, nil
		case !faulty:
			return message{}, err
		case f.kind == noThoughts && !t.noThoughts:
			t.noThoughts = true
		case f.kind == unknownModel && !t.renamed && slices.Contains(retiredModels, t.model):
			t.renamed = true
			t.Record(api.EntryNotice, "", fmt.Sprintf("the server no longer has the model %s, so %s is asked instead", t.model, defaultModel))
		case f.kind == moderated, f.kind == refused,
			f.status == http.StatusInternalServerError && lastIndex(messages, roleUser) > 0: // llama.cpp's answer to what it can't parse
			removals++
			if err := t.removeRefused(ctx, l, f, removals); err != nil {
				return message{}, err
			}
		default:
			return message{}, err
		}
	}
}

func (t *turn) ask(ctx context.Context, l *loop, messages []message) (answer, error) {
	r := t.request(l, messages)
	// No text is denser than a token a byte, so a request within that fits.
	if t.capacity.ollama && l.overhead+size(messages) > t.capacity.tokens*7/8 {
		if err := t.server.retry(ctx, t.Turn, func() error { return t.server.ollamaTakes(ctx, r) }); err != nil {
			return answer{}, err
		}
	}
	return t.server.complete(ctx, r, t.Turn, l.label)
}

func (t *turn) request(l *loop, messages []message) request {
	model := t.model
	if t.renamed {
		model = defaultModel
	}
	return newRequest(model, slices.Concat([]message{l.system}, messages), l.tools, !t.noThoughts)
}
