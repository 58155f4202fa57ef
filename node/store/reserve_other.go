//go:build !linux

package store

import "os"

// allocate does nothing: only on Linux does the store keep a reserve.
func allocate(*os.File, int64) {}
