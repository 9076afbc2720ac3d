package remote_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/testserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStores(t *testing.T) {
	bucket, shared := testserver.S3(t), testserver.Files(t)
	project := must(config.Load(shared.Keys, []string{
		"s3.url=" + bucket.URL.String(),
		"a.sftp.url=" + shared.SFTP.String(), "a.sftp.hostKey=${file:sshd_host_ecdsa.pub}",
		"plain.ftp.url=" + shared.FTP.String() + "/plain",
		"safe.ftp.url=" + shared.FTP.String() + "/safe?tls=explicit", "safe.ftp.caFile=ca.pem",
	}, nil))
	for name, c := range map[string]struct {
		store  remote.Store
		folder string
		size   int
	}{
		"s3":   {must(remote.OpenS3(t.Context(), project, "")), "s3a://" + bucket.Name + "/a b/ü", 17 << 20},
		"sftp": {must(remote.OpenSFTP(t.Context(), project, "a", "sftp")), "a b/ü", 1 << 20},
		"ftp":  {must(remote.OpenFTP(t.Context(), project, "plain")), "a b/ü", 1 << 20},
		"ftps": {must(remote.OpenFTP(t.Context(), project, "safe")), "a b/ü", 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			defer c.store.Close()
			ctx, store, local := t.Context(), c.store, filepath.Join(t.TempDir(), "local")
			folder := store.Abs(c.folder)
			path := folder + "/-$(x); *+%20.csv"
			var before remote.Entry
			for _, size := range []int{0, 3, c.size} {
				content := make([]byte, size)
				must(rand.NewChaCha8([32]byte{}).Read(content))
				must(0, os.WriteFile(local, content, 0o600))
				must(0, store.Put(ctx, local, path))
				entry, listed := must(store.Stat(ctx, store.Abs(store.URL(path)))), must(store.List(ctx, folder))
				if len(listed) != 1 || listed[0].Path != path || listed[0].ETag != entry.ETag || !listed[0].Modified.Equal(entry.Modified) {
					t.Fatalf("the folder has %v, want only %v", listed, entry)
				}
				copied := must(os.Create(local))
				defer copied.Close()
				must(0, store.Get(ctx, entry, copied))
				if !bytes.Equal(must(os.ReadFile(local)), content) {
					t.Fatalf("%d bytes came back changed", size)
				}
				if before.Bytes > 0 && !errors.Is(store.Get(ctx, before, copied), remote.ErrChanged) {
					t.Error("a file that has changed was read")
				}
				before = entry
			}
			if !must(store.Stat(ctx, folder)).Folder {
				t.Error("the folder is none")
			}
			must(0, store.Remove(ctx, path))
			for _, missing := range []string{path, folder + "/no/such"} {
				if _, err := store.Stat(ctx, missing); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("%s: %v", missing, err)
				}
			}
		})
	}
}
