package client

import (
	"net/url"
	"strconv"
	"time"
)

// setNumber adds a query parameter, unless it has its default of zero.
func setNumber[N int | uint64](query url.Values, name string, n N) {
	switch {
	case n > 0:
		query.Set(name, strconv.FormatUint(uint64(n), 10))
	case n < 0: // for the node to refuse
		query.Set(name, strconv.Itoa(int(n)))
	}
}

func setText(query url.Values, name, text string) {
	if text != "" {
		query.Set(name, text)
	}
}

func setWait(query url.Values, wait time.Duration) {
	if wait > 0 {
		query.Set("wait", strconv.FormatFloat(wait.Seconds(), 'f', -1, 64))
	}
}
