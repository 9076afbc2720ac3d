package http

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

type download struct {
	RequestKeys
	Dir      keys.Path `key:"fileDir" alias:"hdfsDir" required:"true" help:"The folder to save the file in. In a workflow= file it is /tmp by default."`
	FileName string    `key:"fileName" help:"The file's name. By default the last segment of the URL's path."`
	TempDir  string    `key:"tempDestinationDir" inert:"true" help:"The file always waits, hidden, in its own folder."`

	// path and size are those of the file, once it is saved.
	path string
	size int64
}

var savedFile = rows.Schema{{Name: "file_path", Type: rows.Of(rows.Text)}, {Name: "size", Type: rows.Of(rows.Int64)}}

// Open implements datasource.Source.
func (d *download) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	return datasource.OpenAlone(ctx, env, d, read)
}

// OpenAll implements datasource.Uniter.
func (d *download) OpenAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, _ datasource.Read) (datasource.Passes, error) {
	passes := datasource.SourcesOf[*download](loop)
	var taken sync.Map
	err := eachPass(ctx, env, loop, func(ctx context.Context, i int, client *httpclient.Client) error {
		pass := passes[i]
		name, err := pass.name(client)
		if err != nil {
			return err
		}
		pass.path = filepath.Join(env.Resolve(pass.Dir), name)
		if _, twice := taken.LoadOrStore(pass.path, true); twice {
			return fmt.Errorf("another row is saved as %s too; put a variable in fileName", pass.path)
		}
		return pass.save(ctx, env, client)
	})
	return func(first, end int) (rows.Stream, error) {
		return rows.Generate(ctx, savedFile, func(_ context.Context, emit rows.Emit) error {
			for some := range slices.Chunk(passes[first:end], rows.BatchRows) {
				batch := rows.NewBatch(savedFile)
				for _, pass := range some {
					batch.Columns[0].Text(pass.path)
					batch.Columns[1].Int64(pass.size)
				}
				if err := emit(batch.Finish(len(some))); err != nil {
					return err
				}
			}
			return nil
		}, nil), nil
	}, err
}

// name comes from the request, never from the server.
func (d *download) name(client *httpclient.Client) (string, error) {
	name := d.FileName
	if name == "" {
		address, err := client.Resolve(string(d.URL))
		if err != nil {
			return "", err
		}
		path := address.EscapedPath()
		name, _ = url.PathUnescape(path[strings.LastIndex(path, "/")+1:]) // The library has escaped it.
	}
	if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") {
		return "", errors.New("the file's name is empty, starts with a dot or holds a slash; set fileName to a plain name")
	}
	return name, nil
}

var (
	packedName = lazy.Regexp(`(?i)\.(t?gz|br|zst)$`)
	// Servers also put words such as UTF-8 into Content-Encoding, which mean nothing.
	compression = lazy.Regexp(`(?i)\b(gzip|deflate|br|zstd|compress)\b`)
	pageName    = lazy.Regexp(`(?i)^(\.[sx]?html?|\.php|\.aspx?|\.jsp|)$`)
)

func (d *download) save(ctx context.Context, env *datasource.Env, client *httpclient.Client) error {
	request := d.request(env)
	if packedName().MatchString(d.path) {
		request.Header.Set("Accept-Encoding", "identity") // Some servers call the file's own compression an encoding.
	}
	return client.Stream(ctx, request, func(response *httpclient.Response, body io.Reader) error {
		if status := response.Status; status == http.StatusAccepted || status == http.StatusNoContent ||
			status == http.StatusPartialContent && request.Header.Get("Range") == "" {
			return fmt.Errorf("the server answered %d %s, which is not the file", status, http.StatusText(status))
		}
		// The transport removes the header once it has undone the compression.
		if left := compression().FindString(response.Header.Get("Content-Encoding")); left != "" && request.Header.Get("Accept-Encoding") != "identity" {
			return fmt.Errorf("the answer is compressed with %s, which was not asked for; to save it so, set header.Accept-Encoding=identity", left)
		}
		content := bufio.NewReaderSize(body, 256<<10)
		start, err := content.Peek(512)
		if err != nil && !rows.Ended(err) {
			return err
		}
		if strings.HasPrefix(http.DetectContentType(start), "text/html") && !pageName().MatchString(filepath.Ext(d.path)) &&
			strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
			return fmt.Errorf("the answer is a web page, such as a login or an error, and not %s; to keep it, end fileName in .html. It starts: %s",
				filepath.Base(d.path), response.Excerpt(start))
		}
		d.size, err = files.Save(ctx, d.path, content, env.Log)
		return err
	})
}
