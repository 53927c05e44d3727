package impact

import (
	"strings"

	"github.com/glassbox/glassbox/internal/receipt"
)

// NormalizeFieldPath returns the form in which field paths are compared: DataHub's v1 spelling, in lower case. Distinct
// fields can share one, such as the branches of a union, and a schema that is one bare primitive has the empty path.
func NormalizeFieldPath(path string) string {
	path = strings.ToLower(path)
	if !strings.HasPrefix(path, "[version=") {
		return path
	}
	var names []string
	for path != "" {
		// A token may hold dots, as in [type=com.acme.Order], and brackets, as in [type=array[int]].
		if strings.HasPrefix(path, "[") {
			if _, rest, isToken := strings.Cut(path+".", "]."); isToken {
				path = strings.TrimSuffix(rest, ".")
				continue
			}
		}
		var name string
		name, path, _ = strings.Cut(path, ".")
		names = append(names, name)
	}
	return strings.Join(names, ".")
}

// overlapsField reports whether two field URNs of one entity may cover the same data: one field under two spellings,
// or a structure and something inside it.
func overlapsField(a, b string) bool {
	if a == b {
		return true
	}
	a, b = NormalizeFieldPath(receipt.FieldPath(a)), NormalizeFieldPath(receipt.FieldPath(b))
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == "" || strings.HasPrefix(b, a) && (len(a) == len(b) || b[len(a)] == '.')
}

func sameField(a, b string) bool { return a == b }
