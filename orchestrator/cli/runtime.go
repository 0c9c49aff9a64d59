package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A busy server holds little but allocates fast, so at Go's default pace it
// spends a seventh of its time collecting. Between these sizes of live heap it
// may grow by the larger before each collection. Below them it is idle, and
// above them the default gives it more than that.
const idleHeap, busyHeadroom = 10 << 20, 64 << 20

// tuneRuntime fits Go's runtime to a server, except where the operator has. It
// is for our own process, not for that of a program that embeds a node.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	// A thread in fsync keeps its processor for a while. With only two, the log's
	// and the index's can leave none to read the network.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < 4 {
		runtime.GOMAXPROCS(4)
	}
}

// paceCollector sets the collector's pace now and after each collection.
func paceCollector() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	percent := 100
	if live := sample[0].Value.Uint64(); idleHeap < live && live < busyHeadroom {
		percent = int(100 * busyHeadroom / live)
	}
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
