package api

// The number of results of a question to all rooms.
const (
	DefaultAcross = 100
	MaxAcross     = 1000
)

// AllTasks is the tasks of all the caller's rooms: the open ones and then the ended ones, each newest first.
type AllTasks struct {
	Tasks []RoomTask `json:"tasks"`
	Coverage
}

// RoomTask is a task with its room.
type RoomTask struct {
	Task
	Room RoomRef `json:"room"`
}

// AllHits is what a search of all the caller's rooms has found, newest first.
type AllHits struct {
	Messages []RoomMessage `json:"messages"`
	Coverage
}

// RoomMessage is a message with its room.
type RoomMessage struct {
	Message
	Room RoomRef `json:"room"`
}

// Coverage says what an answer from all rooms may lack.
type Coverage struct {
	More       bool             `json:"more"` // further results did not fit the limit, or 8 MiB
	Incomplete []IncompleteRoom `json:"incomplete"`
}

// IncompleteRoom is a room that could not be asked in full. What this node has of it is among the results.
type IncompleteRoom struct {
	Room  RoomRef `json:"room"`
	Cause string  `json:"cause"`
}
