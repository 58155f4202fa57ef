package claudecode

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/uuid"

	"dshnode/engine"
	"dshnode/node/api"
)

// refusal says whether a turn failed for what its request held. Claude Code would send the same
// again with every later message.
type refusal int

const (
	notRefused refusal = iota
	byServer           // for its text, its size or its form
	byModel            // by the model's safeguards
)

// filterWords are in what Anthropic and the services that imitate its API say of moderated text.
var filterWords = regexp.MustCompile(`(?i)content exists risk|content[ _](filter|policy)|usage policy|moderation|flagged`)

// imageWords are in what a server says whose model takes no images, under whatever status.
var imageWords = regexp.MustCompile(`(?i)\bimages?\b|multimodal`)

func stoppedByModel(e event) bool { return string(e.Stop) == `"refusal"` }

func moderated(e event) bool { return stoppedByModel(e) || filterWords.MatchString(e.Result) }

func refusalOf(kind string, e event) refusal {
	badRequest := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	switch {
	case stoppedByModel(e):
		return byModel
	case kind == "rate_limit", kind == "model_not_found":
		return notRefused
	case moderated(e), slices.Contains(badRequest, e.Status), e.Ending == "prompt_too_long", e.Ending == "image_error":
		return byServer
	}
	return notRefused
}

// withoutImages takes a refused turn out of the conversation, and runs it again with its text alone.
func (a *agent) withoutImages(ctx context.Context, t engine.Turn, before conversation) (engine.Result, error) {
	a.conversation, a.conversation.Refused = before, true
	if err := a.save(); err != nil {
		return engine.Result{}, err
	}
	t.Record(api.EntryNotice, "", engine.ImagesRefused)
	t.Files = nil
	return a.Run(ctx, t)
}

// recover keeps a refused turn from failing later ones, and returns the turn's outcome. The cause
// may also lie in an earlier turn, such as the model's last words, which no request held until now.
// So if no tool has run, the message is tried on shorter conversations, and the first that gets an
// answer is kept. If none does, the message itself is the cause, and only it is left out.
func (a *agent) recover(ctx context.Context, first *turn, before conversation, failure error) (engine.Result, error) {
	kept := before
	kept.Refused = true
	restore := func() error {
		a.conversation = kept
		return a.save()
	}
	if err := restore(); err != nil {
		return engine.Result{}, err
	}
	// The model's own no is taken as meant for this message, until it comes twice in a row.
	if !first.acted && (first.refusal == byServer || before.Refused) {
		for _, shorter := range before.shorter() {
			a.conversation = shorter.conversation
			err := a.start(ctx, shorter.arguments...)
			if errors.Is(err, errNoConversation) {
				continue
			}
			if err != nil {
				return engine.Result{}, errors.Join(err, restore())
			}
			first.Record(api.EntryNotice, "", "The request was refused, so the message is tried "+shorter.how+".")
			again, err := a.attempt(ctx, first.Afresh())
			if again.refusal == notRefused {
				return again.result(err) // if the model never answered, the next launch reads kept from the disk
			}
			if err := restore(); err != nil {
				return engine.Result{}, err
			}
			if again.acted {
				break
			}
		}
	}
	first.Record(api.EntryNotice, "", "This turn was refused, so the conversation goes on from the last turn that ended well.")
	return engine.Result{}, failure
}

// variant is a conversation that could replace another, which it leaves as it is.
type variant struct {
	conversation conversation
	arguments    []string // that start it
	how          string
}

// shorter returns c's variants, the longest first.
func (c conversation) shorter() (all []variant) {
	if len(c.Ends) > 1 {
		fork := conversation{ID: uuid.NewString(), Model: c.Model, Ends: c.Ends[:1]}
		arguments := []string{"--resume", c.ID, "--resume-session-at", c.Ends[0], "--fork-session", "--session-id", fork.ID}
		all = append(all, variant{fork, arguments, "without the turn before it"})
	}
	empty := conversation{ID: uuid.NewString(), Model: c.Model}
	return append(all, variant{empty, []string{"--session-id", empty.ID}, "in a new conversation"})
}
