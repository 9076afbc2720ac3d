package guest

import (
	"net/http"
	"os"
	"slices"
	"strings"
)

// harmlessInOS are the names of package os that change no file and start no process.
var harmlessInOS = strings.Fields(`DirEntry DirFS Environ Expand ExpandEnv File FileInfo FileMode Getenv Getpid Getwd Hostname
	IsExist IsNotExist IsPathSeparator IsPermission IsTimeout LinkError LookupEnv Lstat Open PathError ReadDir ReadFile Readlink
	SameFile Setenv Stat SyscallError TempDir Unsetenv`)

// confine leaves a script in a test or preview no way to the network but through etl, and none to write a file.
func (s *step) confine() {
	refuse := func(name string) {
		die("a script cannot call %s in a test or a preview, which change nothing outside", name)
	}
	overrides.Withhold("os", func(name string) bool { return !slices.Contains(harmlessInOS, name) }, refuse)
	overrides.Withhold("os/exec", func(name string) bool { return !strings.HasSuffix(name, "Error") }, refuse)
	overrides.Withhold("net/http", func(name string) bool {
		return slices.Contains([]string{"Transport", "Server", "Serve", "ServeTLS", "ListenAndServe", "ListenAndServeTLS"}, name)
	}, refuse)
	http.DefaultTransport = transport{s, ""}
	if s.task.Offline {
		os.Clearenv()
	}
}
