package corrections

import (
	"errors"
	"fmt"
	"strings"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/textfile"
)

// Reading is a fresh value of one piece of evidence: a JSON value, or a CSV cell with an optional type. It is raw.
type Reading struct {
	Value        canon.Value `json:"value,omitzero"`
	Cell         string      `json:"cell,omitzero"` // as saved
	Type         string      `json:"type,omitzero"`
	DecimalComma bool        `json:"decimal_comma,omitzero"` // in this file, 1.234 may be over a thousand
}

const typeNames = "string, number, integer, boolean, null or json"

func parseType(name string) (string, error) {
	switch name = strings.ToLower(name); name {
	case "", "string", "number", "integer", "boolean", "null", "json", "object", "array":
		return name, nil
	case "text", "str":
		return "string", nil
	case "float", "decimal":
		return "number", nil
	case "int":
		return "integer", nil
	case "bool":
		return "boolean", nil
	}
	return "", errors.New("type must be empty or one of " + typeNames)
}

// Blank reports whether this is a row of the template that nobody filled in.
func (r Reading) Blank() bool {
	text, exact := textfile.CellText(r.Cell)
	return r.Value.IsZero() && r.Type == "" && text == "" && !exact
}

// Resolve returns the reading as a JSON value. A cell with no type takes that of the value it replaces, which may be
// absent. An error names the column and the fix, but neither the line nor the value.
func (r Reading) Resolve(replaces canon.Value) (canon.Value, error) {
	if !r.Value.IsZero() {
		return r.Value, nil
	}
	if r.Blank() {
		return canon.Value{}, errors.New("value is empty; for an empty text or a null, set the type column to string or null")
	}
	text, exact := textfile.CellText(r.Cell)
	kind := r.Type
	if kind == "" {
		if replaces.IsZero() || replaces.Kind() == canon.Null {
			return obviousValue(text, r.DecimalComma)
		}
		kind = replaces.Kind().String()
	}
	switch kind {
	case "string":
		if exact {
			return canon.Text(text), nil
		}
		return r.asString(text, replaces)
	case "number", "integer":
		return r.asNumber(strings.TrimSpace(text), replaces)
	case "boolean":
		return asBoolean(text)
	case "null":
		if text != "" && !strings.EqualFold(text, "null") {
			return canon.Value{}, errors.New("value is filled in, but type is null; empty one of the two")
		}
		return canon.ParseValue([]byte("null"))
	}
	return asJSON(text, kind)
}

func (r Reading) asString(trimmed string, replaces canon.Value) (canon.Value, error) {
	const insist = "; if it is right as it stands, set the type column to string"
	old := replaces.Scalar()
	switch {
	case r.Type != "" || r.Cell == old:
	case trimmed != r.Cell:
		return canon.Value{}, errors.New("value starts or ends with white space, which may be a slip; remove it" + insist)
	case allDigits(old) && (scientific.MatchString(trimmed) || roundedFrom(old, trimmed)):
		return canon.Value{}, errors.New("value looks like a long number that a spreadsheet rounded; " + formatAsText + insist)
	case allDigits(old) && allDigits(trimmed) && old[0] == '0' && trimmed[0] != '0' && len(trimmed) < len(old):
		return canon.Value{}, errors.New("value seems to have lost its leading zeros; " + formatAsText + insist)
	}
	return canon.Text(r.Cell), nil
}

func asBoolean(text string) (canon.Value, error) {
	// Spreadsheets save TRUE and FALSE in their own language.
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar":
		return canon.ParseValue([]byte("true"))
	case "false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar":
		return canon.ParseValue([]byte("false"))
	}
	return canon.Value{}, errors.New("value must be true or false; for another type, set the type column to " + typeNames)
}

func asJSON(text, kind string) (canon.Value, error) {
	value, err := canon.ParseValue([]byte(text))
	if err != nil {
		return canon.Value{}, fmt.Errorf("value must be JSON (%w); for plain text, set the type column to string", err)
	}
	if kind != "json" && value.Kind().String() != kind {
		return canon.Value{}, fmt.Errorf("value must be a JSON %s; for any JSON, set the type column to json", kind)
	}
	return value, nil
}

// obviousValue reads a cell that has no type to go by, if it is spelled as JSON spells something other than text.
func obviousValue(text string, decimalComma bool) (canon.Value, error) {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" || lower == "null" {
		text = lower
	}
	value, err := canon.ParseValue([]byte(text))
	switch {
	case err != nil || value.Kind() == canon.String:
		return canon.Value{}, errors.New("value replaces a null or unknown value, so its type is not known; " +
			"set the type column to " + typeNames)
	case value.Kind() == canon.Number:
		return Reading{DecimalComma: decimalComma}.asNumber(text, canon.Value{})
	}
	return value, nil
}
