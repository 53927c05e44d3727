package runc

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	idPrefix     = "glassbox-"
	pollInterval = 2 * time.Millisecond
	patience     = 5 * time.Second // how long killed processes get to go
)

// container is one invocation's sandbox. Its folder holds its bundle and all of the runtime's state.
type container struct {
	host    *host
	id, dir string
}

func newContainer(host *host, work string) *container {
	id := idPrefix + strings.ToLower(rand.Text())
	return &container{host: host, id: id, dir: filepath.Join(work, id)}
}

func (c *container) file(name string) string { return filepath.Join(c.dir, name) }

func (c *container) writeBundle(spec *specs.Spec) error {
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(c.file("config.json"), text, 0o600)
}

// command runs the container to its end. It keeps the cgroup, so that its count of kills for memory can be read.
func (c *container) command() *exec.Cmd {
	command := exec.Command(c.host.program, "--root", c.file("state"), "--log", c.file("log"), "--log-format", "json",
		"run", "--keep", "--bundle", c.dir, "--pid-file", c.file("pid"), c.id)
	// The runtime would hand NOTIFY_SOCKET and LISTEN_FDS on to the tool, and a terminal's signals too.
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.WaitDelay = patience
	return command
}

// pid returns the container's first process, or 0 until the runtime has made it.
func (c *container) pid() int {
	text, _ := os.ReadFile(c.file("pid"))
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	return pid
}

// complaint returns the runtime's last error. The log is the runtime's alone: the tool cannot write to it.
func (c *container) complaint() (message string) {
	text, _ := os.ReadFile(c.file("log"))
	for line := range bytes.Lines(text) {
		var entry struct {
			Level   string `json:"level"`
			Message string `json:"msg"`
		}
		if json.Unmarshal(line, &entry) == nil && (entry.Level == "error" || entry.Level == "fatal") {
			message = entry.Message
		}
	}
	return message
}

// remove kills whatever still runs, and removes the cgroups and then the folder.
func (c *container) remove() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		err := c.host.cgroups.remove(c.id)
		if err == nil {
			return os.RemoveAll(c.dir)
		}
		if time.Now().After(deadline) {
			return err
		}
		c.host.cgroups.kill(c.id)
	}
}
