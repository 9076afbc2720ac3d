// Package transfer holds the types that copy whole files: to and from servers,
// from a mounted folder, and out of archives.
package transfer

import (
	"context"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/rows"
)

// The connectors.
var (
	SFTP = onServer("sftp", "Copies files from or to an SFTP server.", func() datasource.Source { return &pickup{system: "sftp"} })
	SCP  = onServer("scp", "Copies files from or to an SSH server, by SFTP as OpenSSH's scp does.", func() datasource.Source { return &download{system: "scp"} })
	FTP  = onServer("ftp", "Copies files from or to an FTP or FTPS server.", func() datasource.Source { return &download{system: "ftp"} })

	Mount = &datasource.Connector{
		Name:          "mount",
		Summary:       "Copies files from a folder, such as a mounted share, and lists them in FILE_PATHS.",
		NewSource:     func() datasource.Source { return &pickup{} },
		SetsVariables: true,
	}
	Tar = &datasource.Connector{
		Name:      "compresstar",
		Summary:   "Unpacks .tar.gz archives into a folder.",
		NewSource: func() datasource.Source { return &archives{} },
	}
	HDFS = &datasource.Connector{
		Name:        "hdfs",
		Summary:     "Delimited or fixed-width text, or whole files, on local or s3:// paths.",
		NewSource:   func() datasource.Source { return &hdfsSource{} },
		NewTarget:   func() datasource.Target { return &target{} },
		Modes:       files.Modes,
		DefaultMode: datasource.Overwrite,
	}
)

func onServer(system, summary string, newSource func() datasource.Source) *datasource.Connector {
	return &datasource.Connector{
		Name:          system,
		Summary:       summary,
		NewSource:     newSource,
		NewTarget:     func() datasource.Target { return &target{system: system} },
		Modes:         []datasource.WriteMode{datasource.Overwrite},
		DefaultMode:   datasource.Overwrite,
		SetsVariables: system == "sftp",
	}
}

// server returns the way to log in to a connection, or nil where there is no system.
func server(env *datasource.Env, system, name string) func(context.Context) (remote.Store, error) {
	if system == "" {
		return nil
	}
	return func(ctx context.Context) (remote.Store, error) {
		if system == "ftp" {
			return remote.OpenFTP(ctx, env.Settings, name)
		}
		return remote.OpenSFTP(ctx, env.Settings, name, system)
	}
}

const pathColumn = "file_path"

var copiedFile = rows.Schema{{Name: pathColumn}, {Name: "size", Type: rows.Of(rows.Int64)}}

// listing returns a row for each file. A table that is not made for them gets no result, as it does in SharpETL.
func listing(read datasource.Read, paths []string, sizes []int64) rows.Stream {
	if len(read.Declared) > 0 && read.Declared.Index(pathColumn) < 0 {
		return rows.FromBatches(nil)
	}
	var batches []arrow.RecordBatch
	for some := range slices.Chunk(paths, rows.BatchRows) {
		batch := rows.NewBatch(copiedFile)
		for _, path := range some {
			batch.Columns[0].Text(path)
			batch.Columns[1].Int64(sizes[0])
			sizes = sizes[1:]
		}
		batches = append(batches, batch.Finish(len(some)))
	}
	return rows.FromBatches(copiedFile, batches...)
}

// listCopies is listing for local files, under the paths that they have now.
func listCopies(read datasource.Read, local, paths []string) (rows.Stream, error) {
	sizes := make([]int64, len(local))
	for i, file := range local {
		info, err := os.Stat(file)
		if err != nil {
			return nil, err
		}
		sizes[i] = info.Size()
	}
	return listing(read, paths, sizes), nil
}
