package testserver

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is an empty bucket on an S3 server.
type Bucket struct {
	Name string
	// URL is the server's, with the access key.
	URL    *url.URL
	Client *minio.Core
}

// S3 returns a bucket that is removed when the test ends.
func S3(t testing.TB) Bucket {
	t.Helper()
	b := Bucket{Name: "test-" + strings.ToLower(rand.Text()[:12]), URL: serverURL(t, "ETL_TEST_S3")}
	key, _ := b.URL.User.Password()
	var err error
	b.Client, err = minio.NewCore(b.URL.Host, &minio.Options{Creds: credentials.NewStaticV4(b.URL.User.Username(), key, ""), Secure: b.URL.Scheme == "https"})
	if err == nil {
		err = b.Client.MakeBucket(t.Context(), b.Name, minio.MakeBucketOptions{})
	}
	if err != nil {
		t.Fatalf("ETL_TEST_S3: %v", err)
	}
	t.Cleanup(func() {
		if err := b.Client.RemoveBucketWithOptions(context.Background(), b.Name, minio.RemoveBucketOptions{ForceDelete: true}); err != nil {
			t.Errorf("ETL_TEST_S3: %v", err)
		}
	})
	return b
}

// SharedFolder is an empty folder on this machine that an SFTP and an FTP server offer.
type SharedFolder struct {
	Path string
	// SFTP and FTP lead to the folder. They have the login.
	SFTP, FTP *url.URL
	// Keys is the folder of ca.pem and of sshd_client, sshd_host_ed25519 and sshd_host_ecdsa, each with a .pub.
	Keys string
}

// Files returns a folder that is removed when the test ends.
func Files(t testing.TB) SharedFolder {
	t.Helper()
	root, name := setting(t, "ETL_TEST_FILES"), "test_"+strings.ToLower(rand.Text()[:12])
	f := SharedFolder{filepath.Join(root, name), serverURL(t, "ETL_TEST_SFTP"), serverURL(t, "ETL_TEST_FTP"), filepath.Dir(root)}
	f.SFTP.Path, f.FTP.Path = f.Path, "/"+name
	if err := os.Mkdir(f.Path, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(f.Path) })
	if err := os.Chmod(f.Path, 0o777); err != nil { //nolint:gosec // The servers run as another user.
		t.Fatal(err)
	}
	return f
}
