package http

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/json"
)

// spool keeps the rows of all pages in one file, in the order of their arrival,
// and gives them back in that of the loop.
type spool struct {
	blame func(pass int, err error) error

	mu    sync.Mutex
	file  *os.File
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
	return &spool{blame: loop.Blame, file: file, pages: make([][]extent, len(loop.Sources))}, err
}

func (s *spool) add(pass int, lines []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.file.Write(lines)
	s.pages[pass] = append(s.pages[pass], extent{s.size, int64(n)})
	s.size += int64(n)
	return err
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
