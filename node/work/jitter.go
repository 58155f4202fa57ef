package work

import (
	"math/rand/v2"
	"time"
)

// Jitter returns between half of d and d, so that those who failed together don't try again together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }
