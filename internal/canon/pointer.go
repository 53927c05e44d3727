package canon

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// ValidPointer reports whether the text is an RFC 6901 JSON Pointer. The empty pointer names the whole value.
func ValidPointer(pointer string) bool { return jsontext.Pointer(pointer).IsValid() }

// Child returns the pointer to a member or an item of what pointer names.
func Child(pointer, name string) string { return string(jsontext.Pointer(pointer).AppendToken(name)) }

// Contains reports whether inner names what outer names, or a part of it.
func Contains(outer, inner string) bool {
	return jsontext.Pointer(outer).Contains(jsontext.Pointer(inner))
}

// At returns the part that a pointer names, which is absent if there is none.
func (v Value) At(pointer string) Value {
	if !ValidPointer(pointer) {
		return Value{}
	}
	for name := range jsontext.Pointer(pointer).Tokens() {
		v = v.child(name)
	}
	return v
}

// Replace returns a copy in which an existing part is replaced. The result is absent if either part is.
func (v Value) Replace(pointer string, part Value) Value {
	if part.IsZero() || v.At(pointer).IsZero() {
		return Value{}
	}
	return v.replace(slices.Collect(jsontext.Pointer(pointer).Tokens()), part)
}

func (v Value) replace(path []string, part Value) Value {
	if len(path) == 0 {
		return part
	}
	i, items := v.index(path[0]), slices.Clone(v.Items())
	items[i] = items[i].replace(path[1:], part)
	return Value{kind: v.kind, parts: &parts{names: v.Names(), items: items}}
}

func (v Value) child(name string) Value {
	if i := v.index(name); i >= 0 {
		return v.Items()[i]
	}
	return Value{}
}

func (v Value) index(name string) int {
	if v.kind == Object {
		return slices.Index(v.Names(), name)
	}
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(v.Items()) && strconv.Itoa(i) == name {
		return i
	}
	return -1
}
