package dsh

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dshnode/node/api"
)

const (
	chatFolder = "dsh-chat"
	chatName   = "rooms.json"
	// maxChatFile is the longest string that Node.js can hold, so dsh-chat never wrote more.
	maxChatFile = 512 << 20
)

// chatFile is dsh-chat's store, as far as we use it.
type chatFile struct {
	Version float64    `json:"version"`
	Rooms   []chatRoom `json:"rooms"`
}

type chatRoom struct {
	ID        string        `json:"id"`
	Name      string        `json:"name"`
	CreatedAt millis        `json:"createdAt"`
	Members   []chatMember  `json:"members"`
	Messages  []chatMessage `json:"messages"`
	Pending   []chatPending `json:"pendingDeliveries"`
	Dropped   float64       `json:"messageOffset"`

	// Only a linked room has these.
	HostID      string `json:"hostId"`
	HostTicket  string `json:"hostTicket"`
	Linked      string `json:"linkedSessionId"`
	LinkedAlias string `json:"linkedSessionAlias"`
}

func (r chatRoom) isLinked() bool { return r.HostID != "" || r.HostTicket != "" }

type chatMember struct {
	Kind     string `json:"kind"`
	Session  string `json:"sessionId"`
	Alias    string `json:"alias"`
	HostID   string `json:"hostId"`
	HostName string `json:"hostName"`
}

func (m chatMember) isLocal() bool { return m.Kind == "session" }

type chatMessage struct {
	ID         string   `json:"id"`
	Author     string   `json:"author"`
	Alias      string   `json:"authorAlias"`
	HostID     string   `json:"authorHostId"`
	Text       *string  `json:"text"`
	Mentions   []string `json:"mentions"`
	SentAt     millis   `json:"sentAt"`
	Deliveries []struct {
		Member string `json:"member"`
	} `json:"deliveries"`
}

type chatPending struct {
	Recipient string      `json:"recipient"`
	Ref       string      `json:"recipientRef"`
	HostID    string      `json:"hostId"`
	Message   chatMessage `json:"message"`
}

// millis is a time, in milliseconds since 1970.
type millis float64

func (m millis) time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// plausible refuses an absent time, and one in another unit, which would be centuries out.
func (m millis) plausible() bool { return m >= 1e11 && m < 9e12 }

// FindChat returns the path of dsh-chat's store. given is that file, a folder above it, or empty
// for the places where dsh-chat keeps it.
func FindChat(given string, getenv func(string) string) (string, error) {
	places := []string{given, filepath.Join(given, chatName), filepath.Join(given, chatFolder, chatName)}
	if given == "" {
		home, err := FindHome(getenv)
		if err != nil {
			return "", err
		}
		places = []string{filepath.Join(string(home), chatFolder, chatName)}
		if user := getenv("HOME"); user != "" { // early versions ignore DSH_HOME
			places = slices.Compact(append(places, filepath.Join(user, ".dsh", chatFolder, chatName)))
		}
	}
	for _, path := range places {
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", api.Errorf(api.Invalid, "dsh-chat's rooms can't be read: %v", err)
		case !info.IsDir():
			return filepath.Abs(path)
		}
	}
	if given != "" {
		places = places[:1]
	}
	return "", api.Errorf(api.NotFound, "dsh-chat's rooms are not at %s; give the path of its %s", strings.Join(places, " or "), chatName)
}

func readChatFile(path string) (file chatFile, err error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxChatFile) {
		return file, api.Errorf(api.Invalid, "%s is not a plain file of at most %d MiB; give the path of dsh-chat's %s", path, maxChatFile>>20, chatName)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return file, api.Errorf(api.Invalid, "dsh-chat's rooms can't be read: %v", err)
	}
	if raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err == nil {
		err = file.decode(raw)
	}
	if file.Version > 1 {
		return file, api.Errorf(api.Incompatible, "%s has version %v, and only version 1 can be imported; nothing was", path, file.Version)
	}
	if err == nil {
		err = file.check()
	}
	if err != nil {
		return file, api.Errorf(api.Invalid, "nothing was imported, because %s is damaged at %v; mend a copy, and import that", path, err)
	}
	return file, nil
}

func (f *chatFile) decode(raw []byte) error {
	at := func(offset int64) string {
		before := raw[:min(offset, int64(len(raw)))]
		return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1)
	}
	for i := 0; i < len(raw); {
		r, size := utf8.DecodeRune(raw[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("%s: it is not UTF-8", at(int64(i)))
		}
		i += size
	}
	// What this still allows is half of a surrogate pair, which JavaScript writes when it cuts a string.
	err := json.Unmarshal(raw, f, jsontext.AllowInvalidUTF8(true))
	if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s: %w", at(wrong.ByteOffset), wrong.Err)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s: /%s has the wrong type", at(wrong.ByteOffset), strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	}
	return err
}

// check finds what is well-formed JSON but nothing that dsh-chat would write.
func (f *chatFile) check() error {
	if f.Rooms == nil {
		return errors.New("/rooms: the list is missing")
	}
	seen := map[string]bool{}
	for i, r := range f.Rooms {
		err := r.check()
		if seen[r.ID] {
			err = errors.New("id: an earlier room has the same")
		}
		if seen[r.ID] = true; err != nil {
			return fmt.Errorf("/rooms/%d/%w", i, err)
		}
	}
	return nil
}

func (r chatRoom) check() error {
	switch {
	case r.ID == "":
		return errors.New("id: it is missing")
	case r.Name == "":
		return errors.New("name: it is missing")
	case r.isLinked(): // the rest is a cache, which we don't import
		return nil
	case !r.CreatedAt.plausible():
		return errors.New("createdAt: it must be milliseconds since 1970")
	case r.Members == nil:
		return errors.New("members: the list is missing")
	case r.Messages == nil:
		return errors.New("messages: the list is missing")
	}
	for i, m := range r.Members {
		if !slices.Contains([]string{"session", "remote", "weave"}, m.Kind) {
			return fmt.Errorf("members/%d/kind: it must be session, remote or weave", i)
		}
		if m.Session == "" || tidy(m.Session) != m.Session {
			return fmt.Errorf("members/%d/sessionId: it is missing or malformed", i)
		}
	}
	seen := map[string]bool{}
	for i, m := range r.Messages {
		err := m.check()
		if seen[m.ID] {
			err = errors.New("id: an earlier message has the same")
		}
		if seen[m.ID] = true; err != nil {
			return fmt.Errorf("messages/%d/%w", i, err)
		}
	}
	for i, p := range r.Pending {
		if p.Recipient == "" && p.Ref == "" {
			return fmt.Errorf("pendingDeliveries/%d/recipient: it is missing", i)
		}
		if err := p.Message.check(); err != nil {
			return fmt.Errorf("pendingDeliveries/%d/message/%w", i, err)
		}
	}
	return nil
}

func (m chatMessage) check() error {
	switch {
	case m.ID == "":
		return errors.New("id: it is missing")
	case m.Author == "":
		return errors.New("author: it is missing")
	case m.Text == nil:
		return errors.New("text: it is missing")
	case !m.SentAt.plausible():
		return errors.New("sentAt: it must be milliseconds since 1970")
	}
	return nil
}
