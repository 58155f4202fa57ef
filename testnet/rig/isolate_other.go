//go:build !linux

package rig

// Isolate does nothing: only Linux has network namespaces, so tests of real programs are skipped.
func Isolate() {}
