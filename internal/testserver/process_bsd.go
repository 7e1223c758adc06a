//go:build unix && !linux

package testserver

import "syscall"

func endWithParent(*syscall.SysProcAttr) {}
