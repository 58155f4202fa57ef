package lab

import "syscall"

func threadID() int { return syscall.Gettid() }

// leaveNetwork moves the calling thread to a new, empty network namespace.
func leaveNetwork() error { return syscall.Unshare(syscall.CLONE_NEWNET) }

func diesWithThread() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
