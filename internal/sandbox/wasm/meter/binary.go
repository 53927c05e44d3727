package meter

import (
	"encoding/binary"
	"errors"
	"math"
)

var errMalformed = errors.New("it is damaged or cut short")

// copier reads the binary format and writes what replaces it. After its first error it reads zeros, and is not more().
type copier struct {
	in, out []byte
	err     error
}

func (c *copier) more() bool { return len(c.in) > 0 }

func (c *copier) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.in = nil
}

func (c *copier) readBytes(n uint32) []byte {
	if uint64(n) > uint64(len(c.in)) {
		c.fail(errMalformed)
		return nil
	}
	data := c.in[:n]
	c.in = c.in[n:]
	return data
}

func (c *copier) readByte() byte {
	if data := c.readBytes(1); data != nil {
		return data[0]
	}
	return 0
}

func (c *copier) readUint() uint32 {
	n, size := binary.Uvarint(c.in)
	if size <= 0 || size > binary.MaxVarintLen32 || n > math.MaxUint32 {
		c.fail(errMalformed)
		return 0
	}
	c.in = c.in[size:]
	return uint32(n)
}

// readCount reads the length of a list. The runtime allocates for a length before it reads any item, so one that the
// remaining bytes cannot hold is refused here.
func (c *copier) readCount() uint32 {
	n := c.readUint()
	if uint64(n) > uint64(len(c.in)) {
		c.fail(errMalformed)
		return 0
	}
	return n
}

// readSigned returns the bytes of a signed number.
func (c *copier) readSigned() []byte {
	size := uint32(0)
	for size < binary.MaxVarintLen64-1 && int(size) < len(c.in) && c.in[size] >= 0x80 {
		size++
	}
	data := c.readBytes(size + 1)
	if data != nil && data[size] >= 0x80 {
		c.fail(errMalformed)
	}
	return data
}

func (c *copier) write(data ...byte) { c.out = append(c.out, data...) }
func (c *copier) writeUint(n uint32) { c.out = binary.AppendUvarint(c.out, uint64(n)) }

func (c *copier) writeOp(op byte, immediate uint32) {
	c.write(op)
	c.writeUint(immediate)
}

// writeConst writes i32.const.
func (c *copier) writeConst(n int32) {
	c.write(opI32Const)
	for ; n < -64 || n > 63; n >>= 7 {
		c.write(byte(n) | 0x80)
	}
	c.write(byte(n) & 0x7f)
}

func (c *copier) writeSized(data []byte) {
	c.writeUint(uint32(len(data)))
	c.write(data...)
}

func (c *copier) copyByte() byte {
	b := c.readByte()
	c.write(b)
	return b
}

// copyUint writes the shortest spelling, so that the runtime cannot read a padded one differently.
func (c *copier) copyUint() uint32 {
	n := c.readUint()
	c.writeUint(n)
	return n
}

func (c *copier) copySized() []byte {
	data := c.readBytes(c.readUint())
	c.writeSized(data)
	return data
}

// copyList copies a list's length, raised by the number of items that the caller will append, and visits each item.
func (c *copier) copyList(added uint32, item func()) uint32 {
	n := c.readCount()
	c.writeUint(n + added)
	for i := uint32(0); i < n && c.err == nil; i++ {
		item()
	}
	return n
}

func (c *copier) copyValueType() {
	switch c.copyByte() {
	case typeI32, 0x7e, 0x7d, 0x7c, 0x7b, 0x70, 0x6f: // i64, f32, f64, v128, funcref, externref
	default:
		c.fail(errFeature)
	}
}

// copyLimits returns the initial size of a table or a memory.
func (c *copier) copyLimits() uint32 {
	flags := c.copyByte()
	if flags > 1 {
		c.fail(errFeature)
	}
	initial := c.copyUint()
	if flags == 1 {
		c.copyUint()
	}
	return initial
}
