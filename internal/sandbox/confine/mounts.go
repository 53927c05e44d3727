package confine

import (
	"slices"
	"strconv"
	"strings"
)

// mount is a line of /proc/PID/mountinfo.
type mount struct {
	root, point, kind string
	options           []string // the mount's own and its file system's
}

func parseMounts(mountinfo string) (mounts []mount) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		own, system := strings.Fields(before), strings.Fields(after)
		if len(own) < 6 || len(system) < 2 {
			mounts = append(mounts, mount{point: "(unreadable)"}) // which counts as writable
			continue
		}
		options := strings.Split(own[5]+","+system[len(system)-1], ",")
		mounts = append(mounts, mount{root: own[3], point: own[4], kind: system[0], options: options})
	}
	return mounts
}

func (m mount) option(name, otherwise string) string {
	for _, option := range m.options {
		if value, ok := strings.CutPrefix(option, name+"="); ok {
			return value
		}
	}
	return otherwise
}

// Runtimes bind these into /dev, and bind /null over what they hide in /proc.
var devices = []string{"/null", "/zero", "/full", "/random", "/urandom", "/tty"}

func (f *Facts) readMounts(mounts []mount, process status) {
	for _, m := range mounts {
		readOnly := slices.Contains(m.options, "ro")
		switch {
		case m.point == "/":
			f.ReadOnlyRoot = readOnly
		case readOnly:
		case m.kind == "proc" || m.kind == "devpts" || m.kind == "mqueue": // they hold no files; queues count as memory
		case (m.kind == "tmpfs" || m.kind == "devtmpfs") && slices.Contains(devices, m.root):
		case m.kind == "tmpfs" && m.root == "/" && !m.writableBy(process):
		case m.kind == "tmpfs" && m.root == "/" && m.size() > 0:
			f.ScratchBytes += m.size()
		default:
			f.Writable = append(f.Writable, m.point)
		}
	}
}

// writableBy goes by a tmpfs's mount options, which leave out what is at its default.
func (m mount) writableBy(process status) bool {
	mode, err := strconv.ParseUint(m.option("mode", "1777"), 8, 32)
	return err != nil || mode&0o022 != 0 || slices.Contains(process["Uid"], m.option("uid", "0"))
}

// size is 0 for a tmpfs that has no size of its own, and so may take half of all memory.
func (m mount) size() int64 {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(m.option("size", ""), "k"), 10, 64)
	return kibibytes << 10
}
