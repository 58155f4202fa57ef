package web

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

const (
	maxForm       = 5 * api.MaxText // the longest text, percent-encoded, with its mentions and its list of files
	preferenceAge = 365 * 24 * 60 * 60
)

// outcome tells the browser what came of a form.
type outcome struct {
	Error  string `json:"error,omitempty"`
	Unsure bool   `json:"unsure,omitzero"` // despite the error, it may have been done
	Notice string `json:"notice,omitempty"`
	// While is a CSS selector. The notice is true for as long as that finds something in the view.
	While   string            `json:"while,omitempty"`
	Go      string            `json:"go,omitempty"`   // the view to open
	Fill    map[string]string `json:"fill,omitempty"` // texts that no view has, by the id of their place
	Ask     string            `json:"ask,omitempty"`  // the id of a dialog, whose buttons send the form again with an answer
	Uploads []api.Upload      `json:"uploads,omitempty"`
	cookie  *http.Cookie
}

func (out outcome) write(w http.ResponseWriter) {
	if out.cookie != nil {
		http.SetCookie(w, out.cookie)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, out) // it fails only if the browser has gone
}

// form is a submitted form, and who reads the answer.
type form struct {
	url.Values
	*frame
}

type action func(context.Context, form) (outcome, error)

func (s *site) actions() map[string]action {
	return map[string]action{
		"create-room": s.createRoom, "leave-room": s.leaveRoom, "delete-room": s.deleteRoom,
		"delete-session": s.deleteSession,
		"rename-room":    s.renameRoom, "brief": s.setBrief, "since": s.readSince,
		"post": s.post, "read": s.markRead, "invite": s.invite, "remove-member": s.removeMember,
		"transfer": s.transfer, "abort-transfer": s.abortTransfer, "new-pass": s.newPass, "revoke-pass": s.revokePass,
		"step": s.step, "withdraw": s.withdraw, "try-export": s.tryExport,
		"try-upload": s.tryUpload, "discard-uploads": s.discardUploads, "reattach": s.reattach, "try-file": s.tryFile,
		"retry-delivery": s.retryDelivery, "cancel-delivery": s.cancelDelivery, "decide": s.decide, "revoke": s.revoke,
		"create-session": s.createSession, "send": s.send, "preset": s.setPreset, "rename-session": s.renameSession,
		"cancel-session": s.cancelSession, "archive": s.archive, "reset-session": s.resetSession, "retry-all": s.retryAll,
		"pause-session": s.pauseSession, "resume-session": s.resumeSession, "pause-all": s.pauseAll, "resume-all": s.resumeAll,
		"raise-limit": s.raiseLimit, "steer-room": s.steerRoom, "drain": s.drain,
		"ticket": s.ticket, "cancel-ticket": s.cancelTicket, "redeem": s.redeem, "grant": s.grant, "rename-peer": s.renamePeer, "unpair": s.unpair,
		"introduce": s.introduce, "relay": s.relay,
		"dismiss":   s.dismiss,
		"shut-out":  s.shutOut,
		"lose-peer": s.losePeer, "confirm-peer": s.confirmPeer, "undo-deed": s.undoDeed,
		"language": prefer(languageCookie), "theme": prefer(themeCookie),
	}
}

// act answers a refusal with status 200 too. It is an ordinary answer for the person to read, and
// any other status then means that the node was not reached.
func (s *site) act(do action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var out outcome
		f := s.reader(r)
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if err := r.ParseForm(); err != nil {
			out.Error = f.say("form.unreadable", err)
		} else if out, err = do(r.Context(), form{r.PostForm, f}); err != nil {
			out = outcome{Error: f.said(err), Unsure: api.CodeOf(err) == api.Unanswered || api.CodeOf(err) == api.Stopping}
		}
		out.write(w)
	}
}

// done is the outcome of a call whose result the next update shows.
func done[T any](_ T, err error) (outcome, error) { return outcome{}, err }

// prefer keeps a choice for all of this browser's nodes. Its value is checked where it is read.
func prefer(cookie string) action {
	return func(_ context.Context, f form) (outcome, error) {
		return outcome{cookie: &http.Cookie{
			Name: cookie, Value: url.QueryEscape(f.Get("choice")), Path: "/", MaxAge: preferenceAge,
			HttpOnly: true, Secure: f.Visitor.Secure, SameSite: http.SameSiteStrictMode,
		}}, nil
	}
}

// seq reads a place in a timeline or a transcript. Anything else is 0, which names none.
func seq(values url.Values, name string) uint64 {
	n, err := strconv.ParseUint(values.Get(name), 10, 63)
	if err != nil {
		return 0
	}
	return n
}

// typed is the text of a field that may be left blank.
func typed(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return text
}

// folder does to a typed path what a shell would have done.
func folder(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if typed != "~" && !strings.HasPrefix(typed, "~/") {
		return typed, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, typed[1:]), err
}
