package runlog

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

const versionTable = "etl_schema_version"

// migrate brings the schema up to date. Only if there is work to do does it
// call exclusively, which has to run apply while no other process does.
func migrate(ctx context.Context, db *sqlx.DB, dialect goose.Dialect, exclusively func(apply func() error) error) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db.DB, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version

	// Asking goose would create its table, outside the lock.
	var found int64
	readVersion := func() error { return db.GetContext(ctx, &found, "select max(version_id) from "+versionTable) }
	if readVersion() != nil || found < known {
		err := exclusively(func() error {
			if _, err := provider.Up(ctx); err != nil {
				return err
			}
			return readVersion()
		})
		if err != nil {
			return err
		}
	}
	if found > known {
		return fmt.Errorf("a newer etl has moved it to schema version %d, and this one knows version %d; upgrade etl, or set ETL_HOME to another folder", found, known)
	}
	return nil
}
