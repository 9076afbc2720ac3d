package json

import "github.com/etl-run/etl/internal/jsonscan"

// names numbers the keys of the objects at one place in the rows.
type names struct {
	list  []string
	index map[string]int
	marks []int64 // the last object that had each key
	// spellings are those of the first keys, as they were first read.
	spellings []jsonscan.Spelling
	object    int64
	next      int // Keys mostly come in the order of the last object.
}

func (n *names) add(name string) int {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name] = len(n.list)
	n.list, n.marks = append(n.list, name), append(n.marks, 0)
	return len(n.list) - 1
}

// begin starts another object.
func (n *names) begin() { n.object, n.next = n.object+1, 0 }

// expected reads and claims the next key if that is the one that the first object had here. Otherwise it returns -1.
func (n *names) expected(p *piece) int {
	i := n.next
	if i >= len(n.spellings) || n.has(i) || !p.Repeats(&n.spellings[i]) {
		return -1
	}
	n.marks[i], n.next = n.object, i+1
	return i
}

// find returns -1 for a new name.
func (n *names) find(name []byte) int {
	if n.next < len(n.list) && n.list[n.next] == string(name) {
		return n.next
	}
	if i, known := n.index[string(name)]; known {
		return i
	}
	return -1
}

// claim reports whether the current object has key i, which p has just read, for the first time.
func (n *names) claim(i int, p *piece) bool {
	if i == len(n.spellings) {
		n.spellings = append(n.spellings, p.Spelling())
	}
	first := !n.has(i)
	n.marks[i], n.next = n.object, i+1
	return first
}

func (n *names) has(i int) bool { return n.marks[i] == n.object }
