package lines

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// stateVersion is that of what the source and the sink keep in checkpoints.
const stateVersion = 1

// tailSize is how many of the last bytes read are compared before more are.
const tailSize = 1024

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mark says how far a file has been read, and how to know the file again.
type mark struct {
	file
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"`
	// Sum covers all bytes before Offset, and Tail the last of them.
	Sum  uint32 `json:"sum"`
	Tail uint32 `json:"tail"`
	// Unended is the length of a last line that was taken without its line break.
	Unended int64 `json:"unended,omitempty"`

	// checked says that this process has seen the bytes before Offset.
	checked bool
	// stalled says that no whole line follows Offset, and warned that this has been logged.
	stalled, warned bool
}

// fits reports whether the file at path, which is now f, starts with what m has read.
func (m mark) fits(path string, f file) (bool, error) {
	sameFile := f.Inode == m.Inode
	switch {
	case f.Size < m.Offset:
		return false, nil
	case m.Offset == 0, sameFile && f.Size == m.Size && f.Changed == m.Changed:
		return true, nil
	}
	from, want := int64(0), m.Sum
	if sameFile && m.checked && f.Size > m.Size {
		from, want = max(0, m.Offset-tailSize), m.Tail // A log that grows is not read again at each look.
	}
	in, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, errMoved
	} else if err != nil {
		return false, err
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || describe(f.Name, info).Inode != f.Inode {
		return false, errMoved
	}
	sum := crc32.New(castagnoli)
	_, err = io.Copy(sum, io.NewSectionReader(in, from, m.Offset-from))
	return sum.Sum32() == want, err
}

// position shares its slices with the source, which changes no element of them.
type position struct {
	before  []mark
	current mark
	after   []mark
}

type sourceState struct {
	Version int    `json:"version"`
	Files   []mark `json:"files"`
}

func (p position) State() []byte {
	marks := slices.Concat(p.before, []mark{p.current}, p.after)
	marks = slices.DeleteFunc(marks, func(m mark) bool { return m.Offset == 0 })
	state, _ := json.Marshal(sourceState{stateVersion, marks}) // Its types cannot fail.
	return state
}

// decodeState leaves into as it is if there is no state.
func decodeState[T any](state []byte, into *T) error {
	if state == nil {
		return nil
	}
	var header struct{ Version int }
	if err := json.Unmarshal(state, &header); err != nil || header.Version == 0 {
		return errors.New("its state is that of another type of step; give the step another name, or start over with etl forget")
	}
	if header.Version > stateVersion {
		return fmt.Errorf("its state has version %d, and this etl knows version %d; upgrade etl", header.Version, stateVersion)
	}
	return json.Unmarshal(state, into)
}
