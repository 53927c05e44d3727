package tool_test

import (
	"errors"
	"log"
	"os"
	"strings"

	"github.com/glassbox/glassbox/tool"
)

type parcel struct {
	Grams int64 `json:"grams"`
}

type postage struct {
	Cents int64 `json:"cents"`
}

func price(in parcel) (postage, error) {
	if in.Grams <= 0 {
		return postage{}, errors.New("a parcel must weigh something")
	}
	return postage{Cents: 300 + in.Grams/10}, nil
}

func ExampleMain() {
	tool.Main(price)
}

func ExampleRun() {
	request := `{"protocol_version":"glassbox.isolated-capability.v1","input":{"grams":1200}}`
	if err := tool.Run(strings.NewReader(request), os.Stdout, price); err != nil {
		log.Fatal(err)
	}
	// Output: {"protocol_version":"glassbox.isolated-capability.v1","output":{"cents":420}}
}
