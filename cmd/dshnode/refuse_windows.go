package main

import _ "embed"

// The node needs Unix's process groups, signals and peer credentials. The go command looks for
// embedded files before it compiles anything, so this one, which must never exist, stops a build
// for Windows with one sentence instead of a page of undefined symbols.
//
//go:embed "dshnode does not run on Windows; install it inside WSL"
var _ string
