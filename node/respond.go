package node

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshnode/node/api"
)

const longPage = 200 // messages

// Messages are always UTF-8, but a path or a program's output need not be. And our own types need no
// watching for a repeated name.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// respond writes an answer. If it returns an error, it has written nothing.
func respond(w http.ResponseWriter, status int, answer any) error {
	if answer == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if page, ok := answer.(api.Page); ok && len(page.Messages) > longPage {
		respondInParts(w, status, page)
		return nil
	}
	body, err := json.Marshal(answer, lenient)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.Header()["Date"] = nil // a caller on the same machine has the same clock
	w.WriteHeader(status)
	_, _ = w.Write(body) // it fails only if the caller has gone
	_, _ = io.WriteString(w, "\n")
	return nil
}

// respondInParts lets the caller decode the start of an answer while the rest is being encoded.
func respondInParts(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	parts := bufio.NewWriterSize(w, 32<<10)
	if json.MarshalWrite(parts, answer, lenient) != nil || parts.WriteByte('\n') != nil || parts.Flush() != nil {
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	}
}

func respondError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = respond(w, status, api.ErrorBody{Error: api.AsError(err)}) // two strings always encode
}

// withStatus is an error for which HTTP has a more exact status than its code's.
type withStatus struct {
	error
	status int
}

func (e withStatus) Unwrap() error { return e.error }

func statusOf(err error) int {
	if exact, ok := errors.AsType[withStatus](err); ok {
		return exact.status
	}
	switch api.CodeOf(err) {
	case api.HeldBack:
		return http.StatusAccepted
	case api.Invalid, api.Usage:
		return http.StatusBadRequest
	case api.Forbidden, api.Revoked:
		return http.StatusForbidden
	case api.NotFound:
		return http.StatusNotFound
	case api.Ambiguous, api.Conflict:
		return http.StatusConflict
	case api.Limit:
		return http.StatusUnprocessableEntity
	case api.Busy:
		return http.StatusTooManyRequests
	case api.Unreachable, api.Incompatible:
		return http.StatusBadGateway
	case api.Stopping, api.NoNode:
		return http.StatusServiceUnavailable
	case api.Unanswered:
		return http.StatusGatewayTimeout
	case api.DiskFull:
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}
