package api

import (
	"fmt"
	"regexp"
)

// Introduce asks to pair nodes that this one manages with each other.
type Introduce struct {
	A   string `json:"a"`            // a node's id or name
	B   string `json:"b,omitempty"`  // the other node's, unless All is set
	All bool   `json:"all,omitzero"` // pair A with every other peer that this node manages
	// Grants are given both ways. This node must hold each of them on the node that gives it.
	Grants []Grant `json:"grants,omitempty"`
}

// IntroductionState says what became of two nodes.
type IntroductionState string

// The states of an introduction.
const (
	NewlyPaired        IntroductionState = "paired"
	AlreadyPaired      IntroductionState = "already" // they keep their pairing, and have the grants now
	IntroductionFailed IntroductionState = "failed"  // with the code unanswered they may be paired, and a repeat is safe
)

// Introduction is what became of one pair of nodes.
type Introduction struct {
	A     NodeRef           `json:"a"`
	B     NodeRef           `json:"b"`
	State IntroductionState `json:"state"`
	Error *Error            `json:"error,omitempty"`
}

var plainWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// IsPlainWord reports whether a shell leaves s alone, and no command takes it for a flag.
func IsPlainWord(s string) bool { return plainWord.MatchString(s) }

// Word names the node in a command that a person may paste: by its name if that is safe there, or else by its id.
func (n NodeRef) Word() string {
	for _, word := range []string{n.Name, n.ID} {
		if len(word) <= MaxName && IsPlainWord(word) {
			return word
		}
	}
	return "PEER"
}

// IntroduceCommand is the command that IntroduceHint gives, without its arguments.
const IntroduceCommand = "dshnode peer introduce"

// NotPaired is the answer of the node self to a caller that is not its peer, or has stopped being one during the call.
func NotPaired(self, caller NodeRef) error {
	return Errorf(Forbidden, "%s is no longer paired with %s; %s", self.Name, caller.Name, IntroduceHint(self, caller))
}

// IntroduceHint ends an error that comes of two nodes not being paired.
func IntroduceHint(a, b NodeRef) string {
	return fmt.Sprintf("a node that manages both can pair them with `%s %s %s`", IntroduceCommand, a.Word(), b.Word())
}
