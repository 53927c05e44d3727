package wasm

import (
	"context"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/glassbox/glassbox/internal/sandbox/wasm/meter"
)

// guestKey is the context key under which host functions find the run that called them.
type guestKey struct{}

func guestOf(ctx context.Context) *guest { return ctx.Value(guestKey{}).(*guest) }

// instantiateHost adds all that a guest can call: WASI, and the functions that metering inserts.
func instantiateHost(ctx context.Context, runtime wazero.Runtime) error {
	// One WASI call can do much work for no fuel, so each starts with a look at the deadline.
	var check experimental.FunctionListenerFunc = func(
		ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator,
	) {
		guestOf(ctx).haltIfStopped()
	}
	checked := experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(
		func(api.FunctionDefinition) experimental.FunctionListener { return check }))
	if _, err := wasi_snapshot_preview1.Instantiate(checked, runtime); err != nil {
		return err
	}

	host, i32 := runtime.NewHostModuleBuilder(meter.HostModule), []api.ValueType{api.ValueTypeI32}
	export := func(name string, function func(*guest, uint32)) {
		// The result takes the argument's place on the stack, so leaving that alone returns the argument.
		call := func(ctx context.Context, stack []uint64) { function(guestOf(ctx), api.DecodeU32(stack[0])) }
		host.NewFunctionBuilder().WithGoFunction(api.GoFunc(call), i32, i32).Export(name)
	}
	export(meter.Refuel, func(g *guest, _ uint32) { g.haltIfStopped() })
	export(meter.GrowTable, (*guest).growTable)
	export(meter.Grown, (*guest).checkGrown)
	_, err := host.Instantiate(ctx)
	return err
}
