package attached

const (
	ReturnTime    = returnTime
	ClosedTTL     = closedTTL
	SweepEvery    = sweepEvery
	MaxFollowed   = maxFollowed
	WhyClosed     = whyClosed
	WhyBusy       = whyBusy
	WhyUnwakeable = whyUnwakeable
)
