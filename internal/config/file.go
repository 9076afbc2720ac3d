package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/magiconair/properties"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
)

// maxFileSize bounds the settings file and any file that it refers to.
const maxFileSize = 4 << 20

var (
	lineBreak = lazy.Regexp(`\r\n|\r|\n`)
	// A key and what parts it from its value.
	keyPart = lazy.Regexp(`^((?:[^\s:=\\]|\\.)+)(?:\s*[:=]\s*|\s+)`)
	// Unindented, and so more likely a setting than the rest of the line before.
	startsSetting = lazy.Regexp(`^[\w-]+(\.[\w-]+)+\s*[:=]`)
	// The escapes that nobody types by accident, as they do \t in C:\temp.
	deliberateEscape = lazy.Regexp(`\\([\\:=#!"' ]|u[0-9a-fA-F]{4})`)
	quoted           = lazy.Regexp(`^(".*"|'.*'|“.*”|‘.*’)$`)
	trailingComment  = lazy.Regexp(`\s#`)
)

// readText reads a small text file, without its byte order mark.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MB", path, maxFileSize>>20)
	}
	return string(text), err
}

// readFile returns the settings of a properties file, or none if there is no
// such file. It hands the library one setting at a time, because the library
// keeps neither line numbers nor repeated keys.
func readFile(path string) ([]setting, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	var settings []setting
	lines := lineBreak().Split(text, -1)
	for i := 0; i < len(lines); i++ {
		place, line := fmt.Sprintf("%s:%d", path, i+1), trim(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var whole strings.Builder
		for endsInEscape(line) {
			if i++; i == len(lines) || trim(lines[i]) == "" || startsSetting().MatchString(lines[i]) {
				return nil, fmt.Errorf(`%s: the line ends in a backslash, which joins the next line to it; write \\ for a backslash, or indent the line that continues it`, place)
			}
			whole.WriteString(line[:len(line)-1])
			line = trim(lines[i])
		}
		s, err := parseSetting(whole.String() + line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		s.place = place
		settings = append(settings, s)
	}
	return settings, nil
}

// trim drops the space around a line, but for a final escaped one.
func trim(line string) string {
	line = strings.TrimLeftFunc(strings.TrimPrefix(line, "\ufeff"), unicode.IsSpace)
	trimmed := strings.TrimRightFunc(line, unicode.IsSpace)
	if endsInEscape(trimmed) && line[len(trimmed):] == " " {
		return line
	}
	return trimmed
}

func endsInEscape(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

func parseSetting(line string) (setting, error) {
	match := keyPart().FindStringSubmatch(line)
	if match == nil || strings.HasPrefix(line[len(match[1]):], "://") {
		return setting{}, errors.New("the line is not of the form key=value; start a comment with #")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	fault := checkValue(line[len(match[0]):])
	if fault != nil {
		line = match[0]
	}
	parsed, err := loader.LoadBytes([]byte(line))
	if err != nil || parsed.Len() != 1 {
		// The library's own message may quote the line.
		return setting{}, errors.New(`the key has a broken \u escape`)
	}
	key := parsed.Keys()[0]
	value, _ := parsed.Get(key)
	if strings.ContainsRune(key, utf8.RuneError) {
		return setting{}, errors.New("the key is not UTF-8 text; save the file as UTF-8")
	}
	if strings.ContainsRune(value, utf8.RuneError) {
		fault = errors.New("the value is not UTF-8 text; write its characters as they are and save the file as UTF-8")
	}
	return setting{key: strings.TrimSpace(key), text: secret.New(value), layer: fromFile, fault: fault}, nil
}

// checkValue refuses a value that the properties format reads otherwise than
// its author probably meant.
func checkValue(written string) error {
	switch plain := deliberateEscape().ReplaceAllString(written, "_"); {
	case strings.Contains(plain, `\`):
		return errors.New(`the value has a lone backslash, which starts an escape in this file; write \\ for each backslash, or / in a path`)
	case trailingComment().MatchString(plain):
		return errors.New(`a comment cannot follow a value; give it a line of its own, or write \# if # is part of the value`)
	case quoted().MatchString(plain):
		return errors.New(`the value is in quotes, which would become part of it; remove them, or put \ before each if they belong`)
	}
	return nil
}
