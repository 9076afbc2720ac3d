package suggest

import "testing"

func TestClosest(t *testing.T) {
	known := []string{"tableName", "filePath", "filePaths", "sep", "p"}
	for word, want := range map[string]string{
		"tabelName": "tableName", "TABLE_NAME": "tableName", "filepat": "filePath", "file-paths": "filePaths", "spe": "sep", "header": "", "z": "", "P": "p", "": "",
	} {
		if got := Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
	if got := Hint("spe", known) + Hint("header", known); got != `; did you mean "sep"?` {
		t.Errorf("hints: %s", got)
	}
}
