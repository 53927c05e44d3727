package confine

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// place names where a process ID means something: this boot of this kernel, and this PID namespace. It is empty where
// that cannot be known.
var place = sync.OnceValue(func() string {
	boot := strings.TrimSpace(hostText("/proc/sys/kernel/random/boot_id"))
	namespace, err := os.Stat("/proc/self/ns/pid")
	if boot == "" || err != nil {
		return ""
	}
	return boot + "-" + strconv.FormatUint(inode(namespace), 10)
})

// startOf tells a process from a later one with the same ID. It is empty for one that is gone.
func startOf(pid string) string {
	const startField = 19
	fields := statFields(os.DirFS("/proc/" + pid))
	if len(fields) <= startField || fields[0] == "Z" {
		return ""
	}
	return fields[startField]
}

// Owner names this process, in letters, digits, hyphens and dots, for labelling the containers that it starts.
func Owner() string {
	pid := strconv.Itoa(os.Getpid())
	return place() + "." + pid + "." + startOf(pid)
}

// SweepInterval is how often a driver at work looks for abandoned containers. It is shorter than the default lease, so
// a worker that takes over a dead one's job also removes its container.
const SweepInterval = 10 * time.Second

// Abandoned reports whether an [Owner] provably ran here and is dead. One on another host is never called so.
func Abandoned(owner string) bool {
	parts := strings.Split(owner, ".")
	if len(parts) != 3 || place() == "" || parts[0] != place() {
		return false
	}
	pid, err := strconv.Atoi(parts[1])
	if err != nil || pid <= 0 {
		return false
	}
	if _, err := os.Stat("/proc/" + parts[1]); errors.Is(err, fs.ErrNotExist) {
		// /proc can hide other users' processes, but a signal cannot.
		process, err := os.FindProcess(pid)
		return err == nil && errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
	}
	return startOf(parts[1]) != parts[2]
}
