package excel

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
)

// Limits on the parts of a workbook, in bytes once unpacked.
const (
	maxDescription = 64 << 20  // the list of sheets, the styles
	maxInMemory    = 512 << 20 // the shared strings, an encrypted or compressed workbook
	maxSheet       = 16 << 30
	// Sheets pack to about a tenth. A large part that packs far better is a zip bomb.
	maxRatio, ratioFrom = 200, 256 << 20
)

var (
	errNotWorkbook = errors.New("this is not an .xlsx workbook; if it is text under another name, read it with source=csv, or else save it from Excel as .xlsx")
	errEncrypted   = errors.New("the workbook is encrypted")
)

func damaged(cause error) error { return fmt.Errorf("the workbook is damaged: %w", cause) }

// workbook is an open .xlsx file: a ZIP archive of XML parts.
type workbook struct {
	io.Closer
	archive  *zip.Reader
	sheets   []sheet
	date1904 bool
	strict   bool
	// The names of parts. Only main is sure to be there.
	main, styles, sharedStrings string
}

type sheet struct {
	name, part string
	hidden     bool
}

func openWorkbook(file files.File, password secret.Value) (*workbook, error) {
	content, err := file.Open()
	if err != nil {
		return nil, err
	}
	book := &workbook{Closer: content}
	if book.archive, err = openArchive(content, file.Size, password); err == nil {
		err = book.describe()
	}
	if err != nil {
		return nil, errors.Join(err, content.Close())
	}
	return book, nil
}

func openArchive(content io.Reader, size int64, password secret.Value) (*zip.Reader, error) {
	if file, ok := content.(*os.File); ok {
		if archive, err := zip.NewReader(file, size); err == nil && !isCompound(file) {
			return archive, nil
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, maxInMemory+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxInMemory {
		return nil, fmt.Errorf("the file is no plain .xlsx workbook, and an encrypted or compressed one may have at most %d MB", maxInMemory>>20)
	}
	if isCompound(bytes.NewReader(data)) {
		if data, err = decrypt(data, password); err != nil {
			return nil, err
		}
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	switch {
	case err == nil:
		return archive, nil
	case bytes.HasPrefix(data, []byte("PK")):
		return nil, damaged(errors.New("it is cut short, perhaps because it is still being written"))
	default:
		return nil, errNotWorkbook
	}
}

// isCompound recognises the container of both .xls files and encrypted workbooks.
func isCompound(content io.ReaderAt) bool {
	var magic [4]byte
	_, err := content.ReadAt(magic[:], 0)
	return err == nil && string(magic[:]) == "\xd0\xcf\x11\xe0"
}

func decrypt(data []byte, password secret.Value) ([]byte, error) {
	if streamName := strings.Join(strings.Split("EncryptedPackage", ""), "\x00"); !bytes.Contains(data, []byte(streamName)) {
		return nil, errors.New("this is an Excel 97-2003 workbook (.xls), which is not supported; save it as .xlsx")
	}
	if !password.IsSet() {
		return nil, errEncrypted
	}
	plain, err := excelize.Decrypt(data, &excelize.Options{Password: password.Reveal()})
	if err != nil || !bytes.HasPrefix(plain, []byte("PK\x03\x04")) {
		return nil, errors.New("workbookPassword does not open the workbook")
	}
	return plain, nil
}

// samePart compares the names of parts, which have no letter case.
func samePart(a, b string) bool { return strings.EqualFold(strings.ReplaceAll(a, `\`, "/"), b) }

func (w *workbook) part(name string) *zip.File {
	if i := slices.IndexFunc(w.archive.File, func(f *zip.File) bool { return samePart(f.Name, name) }); i >= 0 {
		return w.archive.File[i]
	}
	return nil
}

// open checks the size that a part claims, and package zip holds it to that.
func (w *workbook) open(name string, limit uint64) (io.ReadCloser, error) {
	part := w.part(name)
	if part == nil {
		return nil, damaged(fmt.Errorf("it lacks the part %s", name))
	}
	if size := part.UncompressedSize64; size > min(limit, max(ratioFrom, maxRatio*part.CompressedSize64)) {
		return nil, fmt.Errorf("its part %s would unpack from %d KB to %d MB, which is past the limit; split the workbook, or export the sheet as CSV",
			name, part.CompressedSize64>>10, size>>20)
	}
	content, err := part.Open()
	if err != nil {
		return nil, damaged(err)
	}
	return content, nil
}

func (w *workbook) readAll(name string) ([]byte, error) {
	content, err := w.open(name, maxDescription)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err != nil {
		return nil, damaged(err)
	}
	return data, nil
}

func (w *workbook) decode(name string, into any) error {
	data, err := w.readAll(name)
	if err != nil {
		return err
	}
	if err := xml.Unmarshal(data, into); err != nil {
		return damaged(fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"`
	Target string `xml:",attr"`
}

// relationshipsOf names the part that lists what a part, or with "" the whole package, refers to.
func relationshipsOf(part string) string {
	folder, name := path.Split(part)
	return folder + "_rels/" + name + ".rels"
}

func (w *workbook) relationships(part string) ([]relationship, error) {
	var list struct{ Relationship []relationship }
	err := w.decode(relationshipsOf(part), &list)
	for i, r := range list.Relationship {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join(path.Dir(part), r.Target)
		}
		list.Relationship[i].Target = strings.TrimPrefix(r.Target, "/")
	}
	return list.Relationship, err
}

func targetOf(list []relationship, kind string) string {
	if i := slices.IndexFunc(list, func(r relationship) bool { return path.Base(r.Type) == kind }); i >= 0 {
		return list[i].Target
	}
	return ""
}

func (w *workbook) describe() error {
	if w.part(relationshipsOf("")) == nil {
		return errNotWorkbook
	}
	top, err := w.relationships("")
	if err != nil {
		return err
	}
	if w.main = targetOf(top, "officeDocument"); path.Ext(w.main) == ".bin" {
		return errors.New("this is a binary workbook (.xlsb), which is not supported; save it as .xlsx")
	}
	var main struct {
		XMLName    xml.Name
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(w.main, &main); err != nil {
		return err
	}
	related, err := w.relationships(w.main)
	if err != nil {
		return err
	}
	w.date1904, w.strict = main.Properties.Date1904, main.XMLName.Space != excelize.NameSpaceSpreadSheet.Value
	w.styles, w.sharedStrings = targetOf(related, "styles"), targetOf(related, "sharedStrings")
	for _, s := range main.Sheets {
		i := slices.IndexFunc(related, func(r relationship) bool { return r.ID == s.ID })
		if i >= 0 && path.Base(related[i].Type) == "worksheet" {
			w.sheets = append(w.sheets, sheet{name: s.Name, part: related[i].Target, hidden: s.State != "" && s.State != "visible"})
		}
	}
	if len(w.sheets) == 0 {
		return errNotWorkbook
	}
	return nil
}

func (w *workbook) sheetNames() []string {
	names := make([]string, len(w.sheets))
	for i, s := range w.sheets {
		names[i] = s.name
	}
	return names
}

// named finds a sheet as Excel does, in any letter case.
func (w *workbook) named(name string) (sheet, bool) {
	for _, same := range []func(sheet) bool{
		func(s sheet) bool { return strings.EqualFold(s.name, name) },
		func(s sheet) bool { return strings.EqualFold(strings.TrimSpace(s.name), name) }, // A key's value is trimmed.
	} {
		if i := slices.IndexFunc(w.sheets, same); i >= 0 {
			return w.sheets[i], true
		}
	}
	return sheet{}, false
}

// choose finds a sheet by its name, else by its position from 0. Without either it takes the first that is shown.
func (w *workbook) choose(name string) (sheet, error) {
	if name == "" {
		return w.sheets[max(slices.IndexFunc(w.sheets, func(s sheet) bool { return !s.hidden }), 0)], nil
	}
	if found, ok := w.named(name); ok {
		return found, nil
	}
	if i, ok := wholeNumber([]byte(name)); ok && i < len(w.sheets) {
		return w.sheets[i], nil
	}
	return sheet{}, fmt.Errorf("there is no sheet %q, only %q%s", name, w.sheetNames(), suggest.Hint(name, w.sheetNames()))
}

// stringTable is the shared strings, end to end.
type stringTable struct {
	text []byte
	ends []uint32 // after a first 0
}

func (w *workbook) readStrings() (stringTable, error) {
	table := stringTable{ends: []uint32{0}}
	if w.sharedStrings == "" || w.part(w.sharedStrings) == nil {
		return table, nil
	}
	content, err := w.open(w.sharedStrings, maxInMemory)
	if err != nil {
		return table, err
	}
	defer content.Close()
	s := newScanner(content)
	for open := s.next(nil) && !s.closes; open && s.within("sst"); {
		if s.is("si") {
			table.text = s.appendString(table.text, "si")
			table.ends = append(table.ends, uint32(len(table.text)))
		}
	}
	return table, s.finish()
}
