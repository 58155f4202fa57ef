//go:build !linux

package lab

import (
	"errors"
	"syscall"
)

func threadID() int                        { return 0 }
func leaveNetwork() error                  { return errors.ErrUnsupported }
func diesWithThread() *syscall.SysProcAttr { return nil }
