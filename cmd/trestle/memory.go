package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much the heap may grow between collections, at least: a busy engine keeps little and allocates
// much, and would otherwise be collected a hundred times a second.
const headroom = 28 << 20

func relaxCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		keepHeadroom(struct{}{})
	}
}

// keepHeadroom runs again after each collection.
func keepHeadroom(struct{}) {
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(kept)
	const smallestHeap = 4 << 20 // which the runtime scales by the percentage too
	debug.SetGCPercent(int(max(100, 100*headroom/max(smallestHeap, kept[0].Value.Uint64()+kept[1].Value.Uint64()))))
	runtime.AddCleanup(new([64]byte), keepHeadroom, struct{}{})
}
