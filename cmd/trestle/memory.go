package main

import "os"

// ballast is never touched, so it takes no memory. It only raises the heap size at which the collector starts:
// a busy engine keeps little and allocates much, and would otherwise be collected a hundred times a second.
var ballast []byte //nolint:unused // it works by existing

func relaxCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 16<<20)
	}
}
