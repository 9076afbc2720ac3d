package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// A file is the magic, its row groups, the footer, the footer's length in four bytes, and the magic again.
const (
	magic    = "PAR1"
	tailSize = int64(4 + len(magic))
)

// join implements files.ClusterWriter.Join. It copies the row groups as they are, under one footer.
func join(out *os.File, parts []string) (count int64, err error) {
	if _, err := out.WriteString(magic); err != nil {
		return 0, err
	}
	var whole *metadata.FileMetaData
	for _, path := range parts {
		footer, err := appendGroups(out, path)
		if err == nil && whole == nil {
			whole = footer
		} else if err == nil {
			err = whole.AppendRowGroups(footer)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
	}
	size, err := whole.WriteTo(out, nil)
	if err != nil {
		return 0, err
	}
	_, err = out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return whole.NumRows, err
}

// appendGroups returns the file's footer, with the places that its row groups have in out.
func appendGroups(out *os.File, path string) (*metadata.FileMetaData, error) {
	part, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	footer, start, err := readFooter(part)
	if err != nil {
		return nil, err
	}
	_, partErr := part.Seek(int64(len(magic)), io.SeekStart)
	end, outErr := out.Seek(0, io.SeekCurrent)
	if err := errors.Join(partErr, outErr); err != nil {
		return nil, err
	}
	move := func(offsets ...*int64) {
		for _, offset := range offsets {
			if offset != nil && *offset > 0 {
				*offset += end - int64(len(magic))
			}
		}
	}
	for _, group := range footer.RowGroups {
		group.Ordinal = nil
		move(group.FileOffset)
		for _, chunk := range group.Columns {
			pages := chunk.MetaData
			move(&chunk.FileOffset, &pages.DataPageOffset, pages.DictionaryPageOffset, pages.IndexPageOffset, pages.BloomFilterOffset)
			// The index of pages is optional, and has their old places inside it.
			chunk.OffsetIndexOffset, chunk.OffsetIndexLength, chunk.ColumnIndexOffset, chunk.ColumnIndexLength = nil, nil, nil, nil
		}
	}
	_, err = io.CopyN(out, part, start-int64(len(magic)))
	return footer, err
}

func readFooter(file *os.File) (footer *metadata.FileMetaData, start int64, err error) {
	end, err := file.Seek(-tailSize, io.SeekEnd)
	tail := make([]byte, tailSize)
	if err == nil {
		_, err = file.ReadAt(tail, end)
	}
	if start = end - int64(binary.LittleEndian.Uint32(tail)); err != nil || string(tail[4:]) != magic || start < int64(len(magic)) {
		return nil, 0, errors.Join(errors.New("it is not a whole Parquet file"), err)
	}
	encoded := make([]byte, end-start)
	if _, err := file.ReadAt(encoded, start); err != nil {
		return nil, 0, err
	}
	footer, err = metadata.NewFileMetaData(encoded, nil)
	return footer, start, err
}
