package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A busy server holds little but allocates fast, so at Go's default pace it
// spends a fifth of its time collecting. Unless its live heap is an idle one's, it
// may grow by busyPercent before each collection, up to a headroom.
const (
	idleHeap, busyPercent          = 6 << 20, 400
	serverHeadroom, replayHeadroom = 192 << 20, 64 << 20
)

// tuneRuntime fits Go's runtime to a server, except where the operator has. It
// is for our own process, not for that of a program that embeds a node.
func tuneRuntime() {
	tuneCollector(serverHeadroom)
	go shrinkWhenIdle()
}

// tuneCollector is also for a command that replays the log.
func tuneCollector(headroom uint64) {
	if os.Getenv("GOGC") == "" {
		paceCollector(headroom)
	}
}

// shrinkWhenIdle gives back the memory of a busy spell, which Go would keep for
// minutes. It does so for a few rests in a row, since pools empty only at the second
// collection, and JetStream keeps the blocks that it has read for ten seconds.
func shrinkWhenIdle() {
	const rest, rests, quiet = 2 * time.Second, 8, 1 << 20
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
func paceCollector(headroom uint64) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	percent := 100
	if live := sample[0].Value.Uint64(); idleHeap < live && live < headroom {
		percent = min(busyPercent, int(100*headroom/live))
	}
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector(headroom) }, struct{}{})
}
