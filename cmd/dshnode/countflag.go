package main

import (
	"errors"
	"strconv"

	"dshnode/node/usertext"
)

// countFlag is a flag that takes a number in the short forms in which ps prints one.
type countFlag int64

func (c *countFlag) String() string { return strconv.FormatInt(int64(*c), 10) }
func (*countFlag) Type() string     { return "int64" }

func (c *countFlag) Set(typed string) error {
	n, ok := usertext.Count(typed)
	if !ok {
		return errors.New("write a whole number, such as 500000, 200k or 1.5M")
	}
	*c = countFlag(n)
	return nil
}
