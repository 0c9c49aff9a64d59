package census

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/diskuse"
)

// Process is one process, with all its threads.
type Process struct {
	PID, Parent, Group int
	Threads            int
}

// Find reads the process that has the given process or thread id.
func Find(pid int) (Process, bool) {
	stat := read(pid, "stat")
	// The fields follow the command's name, which may hold any character.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 18 {
		return Process{}, false
	}
	return Process{PID: pid, Parent: number(fields[1]), Group: number(fields[2]), Threads: number(fields[17])}, true
}

// Descendants returns the processes below one.
func Descendants(ancestor int) []Process { return (&Family{Ancestor: ancestor}).Members() }

// Family finds the processes below one, again and again. It remembers which of
// the host's are strangers, and does not read those twice.
type Family struct {
	Ancestor int

	mu        sync.Mutex
	strangers map[int]bool
}

// Members returns the processes below the ancestor now.
func (f *Family) Members() []Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	pids, _ := Numbers("/proc")
	strangers, children := map[int]bool{0: true}, map[int][]Process{}
	for _, pid := range pids {
		if f.strangers[pid] {
			strangers[pid] = true
		} else if p, ok := Find(pid); ok && pid != f.Ancestor {
			strangers[pid] = strangers[p.Parent]
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	f.strangers = strangers
	found := children[f.Ancestor]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

// Threads counts the threads of processes.
func Threads(processes []Process) (n int) {
	for _, p := range processes {
		n += p.Threads
	}
	return n
}

// vforkTime is time enough for a child to reach exec. Until then it may share
// its parent's very address space, and seem to hold all of it again.
const vforkTime = 20 * time.Millisecond

// HoldMore reports whether processes hold more than limit bytes of memory that
// no file on disk backs. Pages that they share, as after a fork, count once;
// finding those is slow, so it is done only if the plain sum is too large.
func HoldMore(processes []Process, limit int64) bool {
	var plain, shared int64
	sizes := make([]int64, len(processes))
	for i, p := range processes {
		sizes[i], _ = kilobytes(p.readLive("status", "RssAnon:"), "RssAnon:", "RssShmem:", "VmSwap:")
		plain += sizes[i]
	}
	if plain <= limit {
		return false
	}
	time.Sleep(vforkTime)
	for i, p := range processes {
		size, ok := kilobytes(p.readLive("smaps_rollup", "Pss_Anon:"), "Pss_Anon:", "Pss_Shmem:", "SwapPss:")
		if !ok { // it has ended, or it forbids us to look
			size, _ = kilobytes(p.readLive("status", "RssAnon:"), "RssAnon:", "RssShmem:", "VmSwap:")
		}
		shared += min(size, sizes[i])
	}
	return shared > limit
}

// readLive reads a file that should hold key. A process whose first thread has
// ended shows its memory only under the others.
func (p Process) readLive(file, key string) string {
	text := read(p.PID, file)
	if !strings.Contains(text, key) && p.Threads > 1 {
		if threads, _ := Numbers(fmt.Sprintf("/proc/%d/task", p.PID)); len(threads) > 0 {
			return read(threads[len(threads)-1], file)
		}
	}
	return text
}

// Unlinked returns the size of the deleted files that processes hold open on
// the given devices.
func Unlinked(processes []Process, devices map[uint64]bool) (size int64) {
	seen := map[[2]uint64]bool{}
	for _, p := range processes {
		dir := fmt.Sprintf("/proc/%d/fd/", p.PID)
		fds, _ := Numbers(dir)
		for _, fd := range fds {
			var stat unix.Stat_t
			err := unix.Stat(dir+strconv.Itoa(fd), &stat)
			if id := [2]uint64{stat.Dev, stat.Ino}; err == nil && stat.Nlink == 0 && devices[stat.Dev] && !seen[id] {
				seen[id] = true
				size = diskuse.Add(size, &stat)
			}
		}
	}
	return size
}

// Numbers returns the names in a folder that are numbers.
func Numbers(dir string) ([]int, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

func read(pid int, file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return string(text)
}

// kilobytes adds up, in bytes, the lines of text such as "RssAnon:  12 kB".
func kilobytes(text string, keys ...string) (sum int64, found bool) {
	for _, key := range keys {
		if _, rest, ok := strings.Cut(text, "\n"+key); ok {
			value, _, _ := strings.Cut(rest, "kB")
			sum, found = sum+int64(number(strings.TrimSpace(value)))<<10, true
		}
	}
	return sum, found
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
