package meter

import "math"

// Go's linker cuts a program's data at every run of zeros, into tens of thousands of segments, and the runtime
// evaluates each one's offset for every instance. Joined again, they cost one copy.
const (
	maxGap     = 1 << 10
	maxPadding = 16 << 20
)

type segment struct {
	offset int64
	data   []byte
}

func (r *rewriter) data() {
	// Only a module that counts its segments may name them in its code.
	if segments, ok := joinSegments(r.in); ok && !r.countsData {
		r.in = nil
		r.writeUint(uint32(len(segments)))
		for _, s := range segments {
			r.write(0)
			r.writeConst(int32(s.offset))
			r.write(opEnd)
			r.writeSized(s.data)
		}
		return
	}
	r.copyList(0, func() {
		switch r.copyUint() {
		case 0:
			r.constant()
		case 1: // passive
		case 2:
			r.copyUint()
			r.constant()
		default:
			r.fail(errMalformed)
		}
		r.copySized()
	})
}

// joinSegments joins neighbours, if all segments lie in ascending order at plain offsets.
func joinSegments(section []byte) ([]segment, bool) {
	var segments []segment
	var end, padding int64
	c := copier{in: section}
	for range c.readCount() {
		if c.readByte() != 0 || c.readByte() != opI32Const {
			return nil, false
		}
		offset := decodeOffset(c.readSigned())
		if offset < end || c.readByte() != opEnd {
			return nil, false
		}
		data := c.readBytes(c.readUint())
		gap := offset - end
		if len(segments) == 0 || gap > maxGap || padding+gap > maxPadding {
			segments, gap = append(segments, segment{offset: offset}), 0
		}
		last := &segments[len(segments)-1]
		last.data = append(append(last.data, make([]byte, gap)...), data...)
		end, padding = offset+int64(len(data)), padding+gap
	}
	return segments, c.err == nil && !c.more()
}

// decodeOffset returns a signed number's value, or -1 unless that is from 0 to 2^31-1.
func decodeOffset(number []byte) int64 {
	const signBit = 0x40
	if len(number) == 0 || len(number) > 5 || number[len(number)-1]&signBit != 0 {
		return -1
	}
	c := copier{in: number}
	if n := c.readUint(); c.err == nil && n <= math.MaxInt32 {
		return int64(n)
	}
	return -1
}
