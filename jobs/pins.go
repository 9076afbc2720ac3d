package jobs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// pins are the choices of an attempt that later attempts have to repeat, so
// that the steps that remain see the rows that the committed ones saw.
// Run logs and receipts store them as JSON.
type pins struct {
	Batch      *batch `json:"batch,omitempty"`
	UpperBound string `json:"upperBound,omitempty"`
	// Files are the lists of files, by what selected them.
	Files map[string][]string `json:"files,omitempty"`
	// Loaded are the versions of the files that are loaded only once, by step and name.
	Loaded map[string]map[string]string `json:"loaded,omitempty"`
	// Variables are those that the job's own writes would change, by step and name.
	Variables map[string]string `json:"variables,omitempty"`
}

func (p *pins) encode() string {
	if p.UpperBound == "" && len(p.Files)+len(p.Loaded)+len(p.Variables) == 0 && p.Batch == nil {
		return ""
	}
	text, _ := json.Marshal(p) // Strings always marshal.
	return string(text)
}

// adopt takes over the encoded pins of an earlier attempt, and reports whether any of p's own had to give way.
func (p *pins) adopt(encoded string) (overruled bool, err error) {
	if encoded == "" {
		return false, nil
	}
	var earlier pins
	if err := json.Unmarshal([]byte(encoded), &earlier); err != nil {
		return false, fmt.Errorf("the record of an earlier attempt is damaged: %w", err)
	}
	overruled = p.UpperBound != "" && earlier.UpperBound != "" && p.UpperBound != earlier.UpperBound
	p.UpperBound, p.Batch = cmp.Or(earlier.UpperBound, p.UpperBound), cmp.Or(earlier.Batch, p.Batch)
	for selector, files := range earlier.Files {
		own, chosen := p.Files[selector]
		overruled = overruled || chosen && !slices.Equal(own, files)
		p.setFiles(selector, files)
	}
	for step, files := range earlier.Loaded {
		for name, version := range files {
			p.setLoaded(step, name, version)
		}
	}
	for key, value := range earlier.Variables {
		own, chosen := p.Variables[key]
		overruled = overruled || chosen && own != value
		p.setVariable(key, value)
	}
	return overruled, nil
}

func (p *pins) setVariable(key, value string) {
	if p.Variables == nil {
		p.Variables = map[string]string{}
	}
	p.Variables[key] = value
}

func (p *pins) setLoaded(step, name, version string) {
	if p.Loaded == nil {
		p.Loaded = map[string]map[string]string{}
	}
	if p.Loaded[step] == nil {
		p.Loaded[step] = map[string]string{}
	}
	p.Loaded[step][name] = version
}

func (p *pins) setFiles(selector string, files []string) {
	if p.Files == nil {
		p.Files = map[string][]string{}
	}
	p.Files[selector] = files
}
