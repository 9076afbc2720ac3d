package keys

import (
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
)

var scheme = lazy.Regexp(`(?:^|,)\s*([A-Za-z][A-Za-z0-9]+)://`)

// OnS3 reports whether the path is an s3:// URL, in any of Hadoop's spellings.
func (p Path) OnS3() bool {
	name, _, isURL := strings.Cut(string(p), "://")
	return isURL && isS3(name)
}

func isS3(scheme string) bool {
	return strings.EqualFold(scheme, "s3") || strings.EqualFold(scheme, "s3a") || strings.EqualFold(scheme, "s3n")
}

// CheckPaths refuses the URLs among paths that would be taken for local folders.
// With remote, s3:// and file:// are allowed.
func CheckPaths(paths string, remote bool) error {
	for _, match := range scheme().FindAllStringSubmatch(paths, -1) {
		switch name := strings.ToLower(match[1]); {
		case !remote:
			return fmt.Errorf("it takes a local path, and no %s:// URL", name)
		case isS3(name), name == "file":
		case name == "hdfs", name == "viewfs", name == "webhdfs":
			return fmt.Errorf("%s:// paths need a Hadoop client, which etl is not; use a local path, such as that of an NFS or FUSE mount of the cluster, or an s3:// path", name)
		default:
			return fmt.Errorf("%s:// is no place for files here; use a local or s3:// path, or fetch them first with source=sftp, ftp or http_file", name)
		}
	}
	return nil
}
