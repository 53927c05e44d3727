package image

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A reader that opens a named pipe and closes it again breaks its writer, and then waits for ever for another.
func TestANamedPipeIsOpenedOnce(t *testing.T) {
	pipe, archive := filepath.Join(t.TempDir(), "pipe"), dockerSave(t, labelled(nil))
	noError(t, syscall.Mkfifo(pipe, 0o600))
	for range 20 {
		written := make(chan error)
		go func() { written <- os.WriteFile(pipe, archive, 0) }()
		_, cleanup, err := Load(pipe)
		noError(t, err)
		cleanup()
		noError(t, <-written)
	}
}
