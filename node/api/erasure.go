package api

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/usertext"
)

// ErasedText stands where a text has been taken out of a transcript or a conversation.
const ErasedText = "(erased)"

// Erasure names what must leave a node: a room's withdrawn message or, with no Message, all of the room.
type Erasure struct {
	Room    RoomRef `json:"room"`
	Message string  `json:"message,omitempty"`
	// FormerNames are the room's, by which earlier calls may have named it.
	FormerNames []string `json:"formerNames,omitempty"`
}

// ID is that of the message, or else of the room.
func (e Erasure) ID() string {
	if e.Message != "" {
		return e.Message
	}
	return e.Room.ID
}

// Carries returns the ids by which an Erasure covers the wake's text.
func (w Wake) Carries() []string {
	ids := []string{w.MessageID}
	if w.Room != nil {
		ids = append(ids, w.Room.ID)
	}
	if w.Task != nil && w.Task.State.Open() {
		ids = append(ids, w.Task.ID)
	}
	return ids
}

// IsRoomTool reports whether a tool, under whatever prefix an agent's program gives it, is one of the
// node's for rooms. What those return names each message by its id.
func IsRoomTool(name string) bool { return strings.Contains(name, "chat_") }

// Addressed reports whether a call of such a tool is about a room that goes whole.
func (e Erasure) Addressed(arguments string) bool {
	var call struct{ Room string }
	_ = json.Unmarshal([]byte(arguments), &call) // they may have been cut, and then only the id can tell
	called := func(name string) bool { return call.Room != "" && usertext.Fold(call.Room) == usertext.Fold(name) }
	return e.Message == "" && (strings.Contains(arguments, e.Room.ID) || called(e.Room.Name) || slices.ContainsFunc(e.FormerNames, called))
}

// copyFolder matches the end of the path of a folder in which a session has copies of the files of a room's messages.
var copyFolder = regexp.MustCompile(`\br_[a-z2-7]+/m_[a-z2-7]+(\+m_[a-z2-7]+)*`)

// FilesNamedIn returns the ids of the rooms and the messages whose files a text names, by the paths of a session's copies.
func FilesNamedIn(text string) (ids []string) {
	for _, folder := range copyFolder.FindAllString(text, -1) {
		ids = append(ids, strings.FieldsFunc(folder, func(r rune) bool { return r == '/' || r == '+' })...)
	}
	return ids
}

// NamesFile reports whether a text has the path of a session's copy of a file that is erased.
func (e Erasure) NamesFile(text string) bool {
	return strings.Contains(text, e.ID()) && slices.Contains(FilesNamedIn(text), e.ID())
}
