//go:build !linux

package store

import "os"

// pageIn has nothing to do: large folios are Linux's.
func pageIn(*os.File, int64) {}
