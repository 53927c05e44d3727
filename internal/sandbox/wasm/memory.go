package wasm

import (
	"runtime"

	"github.com/tetratelabs/wazero/experimental"
)

// Buffers start large enough for a small Go program, and those that grew past maxSpareBytes are not kept.
const (
	firstBytes    = 8 << 20
	maxSpareBytes = 32 << 20
)

// spare holds buffers that are zero up to their capacity. Zeroing one costs far less than the page faults and garbage
// collections that new ones bring.
var spare = make(chan []byte, 2*runtime.GOMAXPROCS(0))

// memory is one instance's linear memory, and the account of what the instance may still allocate.
type memory struct {
	buffer []byte
	limit  int64 // the run's memory limit, less what its tables take
}

// Allocate implements [experimental.MemoryAllocator]. A module has one memory at most.
func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory {
	select {
	case m.buffer = <-spare:
	default:
	}
	return m
}

// Reallocate grows the memory, or returns nil to refuse.
func (m *memory) Reallocate(wanted uint64) []byte {
	size := int64(wanted)
	if size > m.limit {
		return nil
	}
	if m.buffer == nil || size > int64(cap(m.buffer)) {
		larger := make([]byte, size, min(max(2*size, firstBytes), m.limit))
		copy(larger, m.buffer)
		m.buffer = larger
	}
	m.buffer = m.buffer[:size]
	return m.buffer[:size:size]
}

// Free does nothing: wazero calls it while the guest is still on the stack, and not at all if instantiation fails.
func (*memory) Free() {}

// setAside takes bytes for a table out of the limit, if they fit.
func (m *memory) setAside(bytes int64) bool {
	m.limit -= bytes
	return int64(len(m.buffer)) <= m.limit
}

// release wipes the memory of a run that has ended, and offers it to a later one.
func (m *memory) release() {
	if m.buffer == nil || cap(m.buffer) > maxSpareBytes {
		return
	}
	clear(m.buffer)
	select {
	case spare <- m.buffer[:0]:
	default:
	}
}
