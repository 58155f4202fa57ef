package prompt

// GoOn is all that a conversation is told when a turn that it has heard goes on after a pause.
const GoOn = "[dshnode] Your last turn was paused, and may now go on. Carry on with the same message from where you stopped, " +
	"and check what is already done before you repeat any of it."

// Interrupting goes before the prompt of a message that has interrupted a turn. That turn may have been stopped
// before its own prompt reached the conversation.
const Interrupting = "[dshnode] The message below interrupted your turn on an earlier one, which you may not have seen. " +
	"Take that work up again only if this message asks you to.\n"
