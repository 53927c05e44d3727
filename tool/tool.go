// Package tool turns a Go function into a tool that GlassBox can replay:
//
//	func main() {
//		tool.Main(func(in struct{ Score int }) (bool, error) { return in.Score >= 50, nil })
//	}
//
// Build it with GOOS=wasip1 GOARCH=wasm go build, and add it with glassbox tool add.
//
// Inputs and outputs follow the rules of [encoding/json], except that a number decoded into an interface is a
// [json.Number], so that no digit is lost. The function must leave standard output alone.
package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const protocol = "glassbox.isolated-capability.v1"

// Main answers the request on standard input with f. If that fails, it prints why to standard error and exits with
// status 1. GlassBox never shows standard error; to see it, run the tool yourself.
func Main[In, Out any](f func(In) (Out, error)) {
	if err := Run(os.Stdin, os.Stdout, f); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Run is [Main] on any streams, for a tool's own tests. If f fails, it returns that error and writes nothing.
func Run[In, Out any](r io.Reader, w io.Writer, f func(In) (Out, error)) error {
	var request struct {
		Protocol string          `json:"protocol_version"`
		Input    json.RawMessage `json:"input"`
	}
	if err := json.NewDecoder(r).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	if request.Protocol != protocol || request.Input == nil {
		return errors.New(`the request must be {"protocol_version":"` + protocol + `","input":…}`)
	}
	var input In
	decoder := json.NewDecoder(bytes.NewReader(request.Input))
	decoder.UseNumber()
	if err := decoder.Decode(&input); err != nil {
		return fmt.Errorf("reading the input: %w", err)
	}
	output, err := f(input)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Protocol string `json:"protocol_version"`
		Output   Out    `json:"output"`
	}{protocol, output})
}
