package http

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/internal/rows"
)

// spool keeps the rows of all pages as JSON lines in one file, in the order of their arrival,
// and gives them back in that of the loop.
type spool struct {
	blame func(pass int, err error) error

	mu    sync.Mutex
	file  *os.File
	lines *bufio.Writer
	size  int64
	pages [][]extent // by pass
}

type extent struct{ offset, size int64 }

func newSpool(env *datasource.Env, loop datasource.Loop) (*spool, error) {
	folder, err := env.Scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "http-")
	return &spool{blame: loop.Blame, file: file, lines: bufio.NewWriterSize(file, 256<<10), pages: make([][]extent, len(loop.Sources))}, err
}

// add keeps a page. A row that is no object becomes one, with the value under fieldName.
func (s *spool) add(pass int, fieldName string, page iter.Seq[jsontext.Value]) error {
	opening := append(rows.AppendJSONString([]byte{'{'}, []byte(fieldName)), ':')
	s.mu.Lock()
	defer s.mu.Unlock()
	start := s.size
	for row := range page {
		if row.Kind() == '{' {
			s.write(row, []byte("\n"))
		} else {
			s.write(opening, row, []byte("}\n"))
		}
	}
	s.pages[pass] = append(s.pages[pass], extent{start, s.size - start})
	return s.lines.Flush()
}

func (s *spool) write(parts ...[]byte) {
	for _, part := range parts {
		n, _ := s.lines.Write(part) // Flush returns the error.
		s.size += int64(n)
	}
}

func (s *spool) close() error { return s.file.Close() }

// text returns the rows of the passes from first to before end.
func (s *spool) text(first, end int) json.Text {
	return json.Text{
		Name: "the answer",
		Open: func() (io.ReadCloser, error) {
			file, err := os.Open(s.file.Name())
			var parts []io.Reader
			for _, pages := range s.pages[first:end] {
				for _, page := range pages {
					parts = append(parts, io.NewSectionReader(file, page.offset, page.size))
				}
			}
			return struct {
				io.Reader
				io.Closer
			}{io.MultiReader(parts...), file}, err
		},
		Locate: func(offset int64, err error) error {
			for pass := first; pass < end; pass++ {
				for number, page := range s.pages[pass] {
					if offset -= page.size; offset < 0 {
						return s.blame(pass, fmt.Errorf("page %d of the answer: %w", number+1, err))
					}
				}
			}
			return err
		},
	}
}
