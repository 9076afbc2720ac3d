package duckdb

/*
void etlFunctionCall(void *info, void *input, void *output);
void etlScanFree(void *data);
*/
import "C"

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// registered is a function and its batches of arguments. One that has been
// used knows the size of a vector, so it fills without growing.
type registered struct {
	sql.Function
	batches sync.Pool
}

// Register implements sql.Engine.
func (e *Engine) Register(ctx context.Context, function sql.Function) error {
	if !function.BuiltIn {
		if err := e.refuseNamesake(ctx, function.Name); err != nil {
			return err
		}
	}
	l, err := e.lease()
	if err != nil {
		return err
	}
	defer l.release()

	handle := duck.CreateScalarFunction()
	defer duck.DestroyScalarFunction(&handle)
	duck.ScalarFunctionSetName(handle, function.Name)
	for _, parameter := range function.Parameters {
		logical := logicalType(parameter.Type)
		duck.ScalarFunctionAddParameter(handle, logical)
		duck.DestroyLogicalType(&logical)
	}
	result := logicalType(function.Result)
	defer duck.DestroyLogicalType(&result)
	duck.ScalarFunctionSetReturnType(handle, result)
	duck.ScalarFunctionSetSpecialHandling(handle) // of NULL
	if !function.BuiltIn {
		duck.ScalarFunctionSetVolatile(handle)
	}
	duck.ScalarFunctionSetExtraInfo(handle, lend(&registered{Function: function}), C.etlScanFree)
	duck.ScalarFunctionSetFunction(handle, C.etlFunctionCall)
	if duck.RegisterScalarFunction(l.session.handle, handle) != duck.StateSuccess {
		return fmt.Errorf("could not register the function %s", function.Name)
	}
	e.functions.Store(strings.ToLower(function.Name), function)
	return nil
}

// Function returns the function that was registered under name, in any letter case.
func (e *Engine) Function(name string) (sql.Function, bool) {
	found, _ := e.functions.Load(strings.ToLower(name))
	function, ok := found.(sql.Function)
	return function, ok
}

func (e *Engine) refuseNamesake(ctx context.Context, name string) error {
	// DuckDB would add an overload, and then choose between the two by the arguments' types.
	namesakes, err := e.Query(ctx, "select 1 from duckdb_functions() where function_type <> 'table' and lower(function_name) = lower("+sql.DuckDB.QuoteString(name)+")")
	if err != nil {
		return err
	}
	defer namesakes.Close()
	if count, err := rows.Drain(namesakes); err != nil {
		return err
	} else if count > 0 {
		return fmt.Errorf("there is a function named %s already; choose another name", name)
	}
	return nil
}

//export etlFunctionCall
func etlFunctionCall(pointer, input, output unsafe.Pointer) {
	info, chunk := duck.FunctionInfo{Ptr: pointer}, duck.DataChunk{Ptr: input}
	guard(func(message string) { duck.ScalarFunctionSetError(info, message) }, func() error {
		function := borrowed(duck.ScalarFunctionGetExtraInfo(info)).(*registered)
		arguments, reused := function.batches.Get().(*rows.Batch)
		if !reused {
			arguments = rows.NewBatch(function.Parameters)
		}
		count := int(duck.DataChunkGetSize(chunk))
		for i, parameter := range function.Parameters {
			values := viewVector(parameter.Type, duck.DataChunkGetVector(chunk, duck.IdxT(i)))
			if err := values.appendTo(arguments.Columns[i], 0, count); err != nil {
				return err
			}
		}
		results, err := function.Call(arguments.Finish(count))
		function.batches.Put(arguments)
		if err != nil {
			return err
		}
		if results.Len() != count {
			return fmt.Errorf("%s has %d results for %d rows", function.Name, results.Len(), count)
		}
		return fillVector(duck.Vector{Ptr: output}, function.Result, results.Data(), 0, count)
	})
}
