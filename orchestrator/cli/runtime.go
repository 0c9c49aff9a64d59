package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A busy server holds little but allocates fast, so at Go's default pace it
// spends a seventh of its time collecting. Between these sizes of live heap it
// may grow by the larger before each collection. Below them it is idle, and
// above them the default gives it more than that.
const idleHeap, busyHeadroom = 10 << 20, 64 << 20

// tuneRuntime fits Go's runtime to a server, except where the operator has. It
// is for our own process, not for that of a program that embeds a node.
func tuneRuntime() {
	tuneCollector()
	go shrinkWhenIdle()
	// A thread in fsync keeps its processor for a while. With only two, the log's
	// and the index's can leave none to read the network.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < 4 {
		runtime.GOMAXPROCS(4)
	}
}

// tuneCollector is also for a command that replays the log.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
}

// shrinkWhenIdle gives back the memory of a busy spell, which Go would keep for
// minutes. It does so for a few rests in a row, since pools empty only at the second
// collection, and JetStream keeps the blocks that it has read for ten seconds.
func shrinkWhenIdle() {
	const rest, rests, quiet = 4 * time.Second, 4, 1 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	left := 0
	for range time.Tick(rest) {
		metrics.Read(sample)
		now := sample[0].Value.Uint64()
		if now-before > quiet {
			left = rests
		} else if left > 0 {
			left--
			debug.FreeOSMemory()
		}
		before = now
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
