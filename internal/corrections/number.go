package corrections

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/glassbox/glassbox/internal/canon"
)

const (
	spreadsheetDigits = 15 // a spreadsheet keeps no more of a number
	formatAsText      = "format the column as text and enter it again"
)

var (
	numberParts = regexp.MustCompile(`^([+-]?)([0-9., ']*[0-9][.,]?)([eE][+-]?[0-9]+)?$`)
	// grouped also fits the Indian 12,34,567. Its separators are all written as underscores first.
	grouped     = regexp.MustCompile(`^[1-9][0-9]{0,2}(_[0-9]{3})+$|^[1-9][0-9]?(_[0-9]{2})+_[0-9]{3}$`)
	scientific  = regexp.MustCompile(`^-?[0-9](?:[.,]([0-9]+))?[eE]\+([0-9]{2,3})$`)
	typographic = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")

	errNotNumber = errors.New("value must be a number such as -1234.5; for another type, set the type column to " + typeNames)
	errSeparator = errors.New("value is ambiguous: its separator, before three digits, may mark thousands or decimals; " +
		"leave it out for thousands, or add a zero after the decimals")
	errUnit = errors.New("value has a currency or percent sign; write the bare number, in the unit of the value that it replaces")
)

func (r Reading) asNumber(text string, replaces canon.Value) (canon.Value, error) {
	if len(text) > canon.MaxNumberLength {
		return canon.Value{}, fmt.Errorf("value is longer than the limit of %d characters for a number", canon.MaxNumberLength)
	}
	literal, err := numberLiteral(typographic.Replace(width.Fold.String(text)), r.DecimalComma)
	if err != nil {
		return canon.Value{}, err
	}
	old := strings.TrimPrefix(replaces.Scalar(), "-")
	wasFloat := replaces.Kind() == canon.Number && !allDigits(old) && r.Type != "integer"
	if !wasFloat && (hidesDigits(literal) || roundedFrom(old, strings.TrimPrefix(literal, "-"))) {
		return canon.Value{}, errors.New("value looks like a long integer that a spreadsheet rounded; " + formatAsText +
			"; if it is right as it stands, set the type column to json")
	}
	// A cell formatted with decimals must not turn an integer into a float, which a tool may refuse or round.
	if whole, fraction, _ := strings.Cut(literal, "."); strings.Trim(fraction, "0") == "" &&
		(r.Type == "integer" || replaces.Kind() == canon.Number && !wasFloat) {
		literal = whole
	}
	if r.Type == "integer" && !allDigits(strings.TrimPrefix(literal, "-")) {
		return canon.Value{}, errors.New("value must be a whole number in plain digits, since type is integer")
	}
	value, err := canon.ParseValue([]byte(literal))
	if err != nil {
		return canon.Value{}, fmt.Errorf("value is out of range: %w", err)
	}
	return value, nil
}

// numberLiteral respells a person's number as JSON, digit for digit.
func numberLiteral(text string, decimalComma bool) (string, error) {
	parts := numberParts.FindStringSubmatch(text)
	if parts == nil {
		if strings.ContainsFunc(text, func(r rune) bool { return r == '%' || unicode.Is(unicode.Sc, r) }) {
			return "", errUnit
		}
		return "", errNotNumber
	}
	sign, whole, fraction, exponent := strings.TrimPrefix(parts[1], "+"), parts[2], "", parts[3]
	// The last point or comma is the decimal mark, unless it is repeated.
	if i := strings.LastIndexAny(whole, ".,"); i >= 0 && strings.IndexByte(whole, whole[i]) == i {
		mark := whole[i]
		whole, fraction = whole[:i], whole[i+1:]
		if (mark == ',' || decimalComma) && exponent == "" && len(whole) <= 3 && grouped.MatchString(whole+"_"+fraction) {
			return "", errSeparator
		}
	}
	if i := strings.IndexAny(whole, "., '"); i >= 0 {
		if whole = strings.ReplaceAll(whole, whole[i:i+1], "_"); !grouped.MatchString(whole) {
			return "", errNotNumber
		}
	}
	literal := sign + cmp.Or(strings.TrimLeft(strings.ReplaceAll(whole, "_", ""), "0"), "0")
	if fraction == "" {
		return literal + exponent, nil
	}
	if !allDigits(fraction) {
		return "", errNotNumber
	}
	return literal + "." + fraction + exponent, nil
}

// hidesDigits spots the form in which a spreadsheet saves an integer of twelve digits or more.
func hidesDigits(literal string) bool {
	parts := scientific.FindStringSubmatch(literal)
	if parts == nil {
		return false
	}
	exponent, _ := strconv.Atoi(parts[2]) // at most three digits
	return exponent >= 11 && (len(parts[1]) < exponent || exponent >= spreadsheetDigits)
}

// roundedFrom reports whether digits is old as a spreadsheet keeps it: with zeros after the fifteenth digit.
func roundedFrom(old, digits string) bool {
	const kept = spreadsheetDigits - 1 // the last digit may have been rounded up
	return len(old) > spreadsheetDigits && len(digits) == len(old) && digits[:kept] == old[:kept] &&
		strings.Trim(digits[spreadsheetDigits:], "0") == "" && strings.Trim(old[spreadsheetDigits:], "0") != ""
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
