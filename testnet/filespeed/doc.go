// Package filespeed measures what it costs to send a file from a link to its owner: the time, beside that of scp and
// croc, and the memory. All are real programs, in a network namespace that has only loopback. It has only tests,
// which `.ci/long files` runs at full size.
package filespeed
