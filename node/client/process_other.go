//go:build !linux && !darwin

package client

func inspect(int) (Process, bool) { return Process{}, false }
