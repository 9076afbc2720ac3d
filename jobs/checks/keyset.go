package checks

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// The memory of a keySet, which tests make smaller.
var (
	tableSlots = 4 << 20
	arenaBytes = 64 << 20
)

const (
	slotBytes = 8
	// Keys that do not fit are spread over this many files.
	partitions = 32
	// Probing for this many keys in one go lets their cache misses overlap.
	batchKeys, batchBytes = 256, 1 << 20
)

// keyBatch is keys, one after the other, each with the number of its row.
type keyBatch struct {
	bytes []byte
	keys  []keyRef
}

type keyRef struct {
	start, end int
	row        int64
	hash, slot uint64
}

// end makes a key of the bytes appended since the last, and reports whether the batch is full.
func (b *keyBatch) end(row int64) bool {
	start := 0
	if n := len(b.keys); n > 0 {
		start = b.keys[n-1].end
	}
	b.keys = append(b.keys, keyRef{start: start, end: len(b.bytes), row: row})
	return len(b.keys) == batchKeys || len(b.bytes) >= batchBytes
}

// keySet finds repeated keys exactly, in a fixed amount of memory. No key may be
// the start of another. Once its table is full, keys that are not in it go to
// files by their hash, and each file is later judged in the same way.
type keySet struct {
	env     *datasource.Env
	repeats *rowSet
	// memory is mapped, since the collector would let the heap grow by a multiple of it.
	memory []byte
	// A slot of table is 0, or half a key's hash and the key's place in arena plus 1.
	table, arena []byte
	count        int
	seed         maphash.Seed
	spilled      []*scratchFile
}

func newKeySet(env *datasource.Env, repeats *rowSet) (*keySet, error) {
	memory, err := unix.Mmap(-1, 0, tableSlots*slotBytes+arenaBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("reserving memory for keys: %w", err)
	}
	table := memory[:tableSlots*slotBytes]
	return &keySet{env: env, repeats: repeats, memory: memory, table: table, arena: memory[len(table):len(table)], seed: maphash.MakeSeed()}, nil
}

func (s *keySet) hasSpilled() bool { return s.spilled != nil }

// add judges the keys of b, and empties it.
func (s *keySet) add(b *keyBatch) error {
	slots := uint64(len(s.table) / slotBytes)
	for i := range b.keys {
		k := &b.keys[i]
		k.hash = maphash.Bytes(s.seed, b.bytes[k.start:k.end])
	}
	for i := range b.keys {
		k := &b.keys[i]
		// This only fetches the slot into the cache.
		k.slot = binary.LittleEndian.Uint64(s.table[k.hash&(slots-1)*slotBytes:])
	}
	for _, k := range b.keys {
		key := b.bytes[k.start:k.end]
		switch free := s.probe(key, k.hash); {
		case free == nil:
			s.repeats.add(k.row)
		case len(key) > cap(s.arena):
			return fmt.Errorf("the key of row %d has more than %d MB; check a hash of it", k.row+1, arenaBytes>>20)
		case s.hasSpilled() || s.count >= int(slots/4*3) || len(s.arena)+len(key) > cap(s.arena):
			if err := s.spill(key, k); err != nil {
				return spoolError(err)
			}
		default:
			s.put(free, key, k.hash)
		}
	}
	b.bytes, b.keys = b.bytes[:0], b.keys[:0]
	return nil
}

// probe returns the free slot for key, or nil if the table has it.
func (s *keySet) probe(key []byte, hash uint64) []byte {
	for i, mask := hash, uint64(len(s.table)/slotBytes-1); ; i++ {
		place := s.table[i&mask*slotBytes:]
		slot := binary.LittleEndian.Uint64(place)
		if slot == 0 {
			return place
		}
		if slot>>32 == hash>>32 && bytes.HasPrefix(s.arena[uint32(slot)-1:], key) {
			return nil
		}
	}
}

func (s *keySet) put(free, key []byte, hash uint64) {
	binary.LittleEndian.PutUint64(free, hash>>32<<32|uint64(len(s.arena)+1))
	s.arena = append(s.arena, key...)
	s.count++
}

// A spilled key follows its row's number and its length.
const headBytes = 8 + 4

func (s *keySet) spill(key []byte, k keyRef) (err error) {
	if s.spilled == nil {
		s.spilled = make([]*scratchFile, partitions)
	}
	file := &s.spilled[k.hash>>32%partitions]
	if *file == nil {
		if *file, err = newScratchFile(s.env); err != nil {
			return err
		}
	}
	head := binary.LittleEndian.AppendUint64((*file).AvailableBuffer(), uint64(k.row))
	_, err = (*file).Write(append(binary.LittleEndian.AppendUint32(head, uint32(len(key))), key...))
	return err
}

// settle judges the keys that went to files.
func (s *keySet) settle(ctx context.Context) error {
	files := slices.DeleteFunc(s.spilled, func(file *scratchFile) bool { return file == nil })
	s.spilled = nil
	for _, file := range files {
		defer file.discard()
	}
	for _, file := range files {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := s.startOver(file); err != nil {
			return spoolError(err)
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startOver empties the table, makes it no larger than the keys of file can need, and adds them.
func (s *keySet) startOver(file *scratchFile) error {
	if err := file.Flush(); err != nil {
		return err
	}
	info, err := file.file.Stat()
	if err != nil {
		return err
	}
	s.table = s.memory[:min(tableSlots, 2<<bits.Len64(uint64(info.Size()/headBytes)))*slotBytes]
	clear(s.table)
	s.arena, s.count, s.seed = s.arena[:0], 0, maphash.MakeSeed()
	return s.addAll(file.reader())
}

func (s *keySet) addAll(from *bufio.Reader) error {
	var b keyBatch
	for head := make([]byte, headBytes); ; {
		if _, err := io.ReadFull(from, head); rows.Ended(err) {
			return s.add(&b)
		} else if err != nil {
			return err
		}
		start, length := len(b.bytes), int(binary.LittleEndian.Uint32(head[8:]))
		b.bytes = slices.Grow(b.bytes, length)[:start+length]
		_, err := io.ReadFull(from, b.bytes[start:])
		if err == nil && b.end(int64(binary.LittleEndian.Uint64(head))) {
			err = s.add(&b)
		}
		if err != nil {
			return err
		}
	}
}

func (s *keySet) close() {
	for _, file := range s.spilled {
		file.discard()
	}
	if s.memory != nil {
		_ = unix.Munmap(s.memory) // It fails only for memory that is not mapped.
	}
	*s = keySet{}
}
