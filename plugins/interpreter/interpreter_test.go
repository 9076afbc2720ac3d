package interpreter

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// complete adds the package clause and the imports, without moving any line.
func complete(program []byte) []byte {
	head := "package p;"
	for _, imported := range strings.Fields(`bufio bytes container/heap context encoding/csv encoding/hex encoding/json encoding/xml
		crypto/sha256 errors fmt io math math/big net/http net/url os regexp sort strconv strings sync sync/atomic time unicode`) {
		if regexp.MustCompile(`[^.\w]` + path.Base(imported) + `\.[A-Z]`).Match(program) {
			head += fmt.Sprintf("import %q;", imported)
		}
	}
	return append([]byte(head), program...)
}

// compileAll returns a command that runs the program that its argument names.
func compileAll(t *testing.T, programs []txtar.File) string {
	t.Helper()
	files := []txtar.File{{Name: "go.mod", Data: []byte("module programs\ngo 1.26\n")}}
	var imports, cases string
	for _, program := range programs {
		files = append(files, txtar.File{Name: program.Name + "/p.go", Data: complete(program.Data)})
		imports += fmt.Sprintf("import %s %q\n", program.Name, "programs/"+program.Name)
		cases += fmt.Sprintf("case %q: %[1]s.Run()\n", program.Name)
	}
	files = append(files, txtar.File{Name: "main.go", Data: fmt.Appendf(nil, "package main\nimport \"os\"\n%sfunc main() { switch os.Args[1] {\n%s}}", imports, cases)})
	build := exec.Command("go", "build", "-trimpath", "-o", "programs")
	build.Dir = t.TempDir()
	if err := txtar.Write(&txtar.Archive{Files: files}, build.Dir); err != nil {
		t.Fatal(err)
	}
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(build.Dir, "programs")
}

func interpret(t *testing.T, source []byte) (printed string, err error) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	trace, stdout := Trace{Line: new(int32), Panic: new(int32)}, os.Stdout
	os.Stdout = output
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("p.go:%d: panic: %v", *trace.Panic, cause)
		}
		os.Stdout = stdout
		_ = output.Close()
		text, _ := os.ReadFile(output.Name())
		printed = string(text)
	}()
	program, err := Compile("p.go", source, nil)
	if err != nil {
		return "", err
	}
	if err := program.Start(trace); err != nil {
		return "", err
	}
	run, err := program.Function("Run")
	if err == nil {
		run.Call(nil)
	}
	return "", err
}

var expectedFault = regexp.MustCompile(`// (refused|panics): (.*)`)

func TestProgramsMeanWhatTheyDoWhenCompiled(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/programs.txtar")
	if err != nil {
		t.Fatal(err)
	}
	compiled := compileAll(t, archive.Files)
	for _, program := range archive.Files {
		t.Run(program.Name, func(t *testing.T) {
			got, err := interpret(t, complete(program.Data))
			if fault := expectedFault.FindSubmatchIndex(program.Data); fault != nil {
				place := fmt.Sprintf("p.go:%d:", 1+strings.Count(string(program.Data[:fault[0]]), "\n"))
				if words := string(program.Data[fault[4]:fault[5]]); err == nil || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), words) {
					t.Fatalf("got %v, want %s … %s", err, place, words)
				}
				return
			}
			want, runErr := exec.Command(compiled, program.Name).Output()
			if err != nil || runErr != nil || got != string(want) {
				t.Errorf("errors: %v, %v\n got %q\nwant %q", err, runErr, got, want)
			}
		})
	}
}

func TestEveryListedPackageCanBeUsed(t *testing.T) {
	page, err := os.ReadFile("../../docs/scripts.md")
	_, list, _ := strings.Cut(string(page), "besides `plugins`:")
	list, _, _ = strings.Cut(list, "##")
	paths := strings.Fields(strings.ReplaceAll(list, "`", ""))
	if err != nil || len(paths) < 50 {
		t.Fatalf("the page lists %d packages (error %v)", len(paths), err)
	}
	for _, importPath := range paths {
		source := fmt.Sprintf("package p\nimport x %q\nfunc Run() {\n", importPath)
		for name, symbol := range symbolsOf(importPath) {
			switch symbol.(type) {
			case nil:
			case typeName:
				source += "var _ *x." + name + "\n"
			case untyped:
				source += "_ = x." + name + " == x." + name + "\n"
			default:
				source += "_ = x." + name + "\n"
			}
		}
		if _, err := interpret(t, []byte(source+"}")); err != nil {
			t.Errorf("%s: %v", importPath, err)
		}
	}
}
