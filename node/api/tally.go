package api

// Tally is a kind of thing that a node counts for its metrics. Each is counted under a label from
// a fixed set, and never under a name or an id.
type Tally string

// The tallies.
const (
	TallyPost     Tally = "post"     // a message entered a timeline; by this node's Role there
	TallyDelivery Tally = "delivery" // a delivery here changed state; by the new DeliveryState
	TallyTurn     Tally = "turn"     // a turn ended; by its DeliveryState
)
