package duckdb

/*
#include <stdint.h>
#include <stdlib.h>

void etlScanBind(void *info);
void etlScanInit(void *info);
void etlScanNext(void *info, void *chunk);
void etlScanFree(void *data);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// scanFunction is the table function through which DuckDB pulls a feed.
const scanFunction = "etl_scan"

func registerScan(connection duck.Connection) error {
	function := duck.CreateTableFunction()
	defer duck.DestroyTableFunction(&function)
	feedID := duck.CreateLogicalType(duck.TypeBigInt)
	defer duck.DestroyLogicalType(&feedID)

	duck.TableFunctionSetName(function, scanFunction)
	duck.TableFunctionAddParameter(function, feedID)
	duck.TableFunctionSupportsProjectionPushdown(function, true)
	duck.TableFunctionSetBind(function, C.etlScanBind)
	duck.TableFunctionSetInit(function, C.etlScanInit)
	duck.TableFunctionSetFunction(function, C.etlScanNext)
	if duck.RegisterTableFunction(connection, function) != duck.StateSuccess {
		return errors.New("could not register " + scanFunction)
	}
	return nil
}

// lend lets DuckDB hold a Go value until it calls etlScanFree.
func lend(value any) unsafe.Pointer {
	slot := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(slot) = cgo.NewHandle(value)
	return slot
}

func borrowed(slot unsafe.Pointer) any { return (*cgo.Handle)(slot).Value() }

// guard reports an error or a panic to DuckDB. A panic that crossed its C++ frames would hang the process.
func guard(report func(message string), work func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			report(fmt.Sprint("internal error: ", cause))
		}
	}()
	if err := work(); err != nil {
		report(err.Error())
	}
}

//export etlScanBind
func etlScanBind(pointer unsafe.Pointer) {
	info := duck.BindInfo{Ptr: pointer}
	guard(func(message string) { duck.BindSetError(info, message) }, func() error {
		id := duck.BindGetParameter(info, 0)
		defer duck.DestroyValue(&id)
		f, err := findFeed(duck.GetInt64(id))
		if err != nil {
			return err
		}
		for _, column := range f.in.Schema() {
			logical := logicalType(column.Type)
			duck.BindAddResultColumn(info, column.Name, logical)
			duck.DestroyLogicalType(&logical)
		}
		duck.BindSetCardinality(info, assumedRows, false)
		duck.BindSetBindData(info, lend(f), C.etlScanFree)
		return nil
	})
}

//export etlScanInit
func etlScanInit(pointer unsafe.Pointer) {
	info := duck.InitInfo{Ptr: pointer}
	guard(func(message string) { duck.InitSetError(info, message) }, func() error {
		columns := make([]int, duck.InitGetColumnCount(info))
		for i := range columns {
			columns[i] = int(duck.InitGetColumnIndex(info, duck.IdxT(i)))
		}
		// DuckDB falls back to one thread by itself where the order of rows matters.
		duck.InitSetMaxThreads(info, duck.IdxT(runtime.GOMAXPROCS(0)))
		duck.InitSetInitData(info, lend(borrowed(duck.InitGetBindData(info)).(*feed).newScan(columns)), C.etlScanFree)
		return nil
	})
}

//export etlScanNext
func etlScanNext(pointer, chunk unsafe.Pointer) {
	info := duck.FunctionInfo{Ptr: pointer}
	guard(func(message string) { duck.FunctionSetError(info, message) }, func() error {
		return borrowed(duck.FunctionGetInitData(info)).(*scan).fill(duck.DataChunk{Ptr: chunk})
	})
}

//export etlScanFree
func etlScanFree(slot unsafe.Pointer) {
	guard(func(string) {}, func() error {
		if s, ok := borrowed(slot).(*scan); ok {
			return s.close()
		}
		return nil
	})
	(*cgo.Handle)(slot).Delete()
	C.free(slot)
}
