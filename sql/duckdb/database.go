// Package duckdb is the embedded engine. It drives DuckDB's C API directly,
// because the database/sql driver holds whole results in memory. All of the
// project's unsafe code is here.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/sql"
)

// Config says which database to open and what it may use.
type Config struct {
	// Path is a database file; without it the database lives in memory.
	Path     string
	ReadOnly bool
	Zone     *time.Location
	// TempDir takes what does not fit MemoryLimit.
	TempDir string
	// MemoryLimit, such as "2GB", and Threads are DuckDB's defaults when unset.
	MemoryLimit string
	Threads     int
	// Confine, if set, is the only folder whose files SQL can reach.
	Confine string
}

// Version returns that of the linked DuckDB.
func Version() string { return duck.LibraryVersion() }

type database struct {
	handle duck.Database
	path   string
	users  int
}

// openFiles lets a source and a target share a file, which admits one instance.
var openFiles = struct {
	sync.Mutex
	byPath map[string]*database
}{byPath: map[string]*database{}}

func acquireDatabase(config Config) (*database, error) {
	if config.Path == "" { // It is shared with nobody, so several may start at once.
		db, err := openDatabase(config)
		if err == nil {
			db.users++
		}
		return db, err
	}
	openFiles.Lock()
	defer openFiles.Unlock()
	db := openFiles.byPath[config.Path]
	if db == nil {
		var err error
		if db, err = openDatabase(config); err != nil {
			return nil, err
		}
		openFiles.byPath[config.Path] = db
	}
	db.users++
	return db, nil
}

func (db *database) retain() {
	openFiles.Lock()
	defer openFiles.Unlock()
	db.users++
}

func (db *database) release() {
	openFiles.Lock()
	defer openFiles.Unlock()
	if db.users--; db.users == 0 {
		delete(openFiles.byPath, db.path)
		duck.Close(&db.handle)
	}
}

func openDatabase(config Config) (*database, error) {
	options := [][2]string{
		{"autoinstall_known_extensions", "false"},
		{"autoload_known_extensions", "false"},
		{"temp_directory", config.TempDir},
		{"memory_limit", config.MemoryLimit},
	}
	if config.Threads > 0 {
		options = append(options, [2]string{"threads", strconv.Itoa(config.Threads)})
	}
	if config.ReadOnly {
		options = append(options, [2]string{"access_mode", "read_only"})
	}
	var settings duck.Config
	if duck.CreateConfig(&settings) != duck.StateSuccess {
		return nil, errors.New("could not configure DuckDB")
	}
	defer duck.DestroyConfig(&settings)
	for _, option := range options {
		if option[1] != "" && duck.SetConfig(settings, option[0], option[1]) != duck.StateSuccess {
			return nil, fmt.Errorf("%q is not a valid %s", option[1], option[0])
		}
	}

	db := &database{path: config.Path}
	var message string
	if duck.OpenExt(config.Path, &db.handle, settings, &message) != duck.StateSuccess {
		return nil, errors.New(message)
	}
	if err := db.setUp(config.Zone, config.Confine); err != nil {
		duck.Close(&db.handle)
		return nil, err
	}
	return db, nil
}

func (db *database) setUp(zone *time.Location, confine string) error {
	s, err := db.connect()
	if err != nil {
		return err
	}
	defer s.close()
	if err := registerScan(s.handle); err != nil {
		return err
	}
	// Both would otherwise follow the machine's TZ and locale.
	settings := "set global Calendar = 'gregorian'"
	if zone != time.Local {
		settings += "; set global TimeZone = " + sql.DuckDB.QuoteString(zone.String())
	}
	if confine != "" { // DuckDB lets no later statement undo these.
		settings += "; set allowed_directories = [" + sql.DuckDB.QuoteString(confine) + "]; set enable_external_access = false"
	}
	_, err = s.exec(context.Background(), settings)
	return err
}
