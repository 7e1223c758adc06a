// Package examples holds the applications that `trestle init` starts from.
package examples

import "embed"

// Files has a folder for each application.
//
//go:embed */*
var Files embed.FS
