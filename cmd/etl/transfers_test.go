package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"

	"github.com/etl-run/etl/internal/testserver"
)

// TestTransfers runs the scripts about S3, SFTP, FTP and whole files.
func TestTransfers(t *testing.T) { runScripts(t, "transfers", nil) }

var buckets sync.Map // by script

// s3 start makes a bucket, names it in BUCKET and for @BUCKET@ in the script's files, and sets AWS's variables.
// s3 put KEY FILE, s3 cat KEY and s3 list work on that bucket.
func s3(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	if args[0] == "start" {
		b := testserver.S3(t)
		buckets.Store(ts, b)
		key, _ := b.URL.User.Password()
		for name, value := range map[string]string{
			"BUCKET": b.Name, "AWS_ENDPOINT_URL": b.URL.Scheme + "://" + b.URL.Host, "AWS_ACCESS_KEY_ID": b.URL.User.Username(), "AWS_SECRET_ACCESS_KEY": key,
		} {
			ts.Setenv(name, value)
			ts.Check(replaceInFiles(ts.Getenv("WORK"), "@"+name+"@", value))
		}
		return
	}
	stored, _ := buckets.Load(ts)
	switch b := stored.(testserver.Bucket); args[0] {
	case "put":
		_, err := b.Client.FPutObject(t.Context(), b.Name, args[1], ts.MkAbs(args[2]), minio.PutObjectOptions{})
		ts.Check(err)
	case "cat":
		body, _, _, err := b.Client.GetObject(t.Context(), b.Name, args[1], minio.GetObjectOptions{})
		ts.Check(err)
		_, err = io.Copy(ts.Stdout(), body)
		ts.Check(errors.Join(err, body.Close()))
	case "list":
		fmt.Fprint(ts.Stdout())
		for object := range b.Client.ListObjectsIter(t.Context(), b.Name, minio.ListObjectsOptions{Recursive: true}) {
			ts.Check(object.Err)
			fmt.Fprintln(ts.Stdout(), object.Key)
		}
	}
}

// servers shared sets SHARED to a folder, SFTP_URL and FTP_URL to the ways there, the first without the PASSWORD, KEYS to the
// folder of the keys and FINGERPRINT to that of OpenSSH's first. It saves its second as the file known_hosts.
// servers proxy sets PROXY_PORT, for a proxy that leads only to the shared OpenSSH.
func fileServers(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	switch args[0] {
	case "shared":
		f := testserver.Files(t)
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(ts.ReadFile(filepath.Join(f.Keys, "sshd_host_ed25519.pub"))))
		ts.Check(err)
		password, _ := f.FTP.User.Password()
		for name, value := range map[string]string{
			"SHARED": f.Path, "SFTP_URL": "sftp://etl@" + f.SFTP.Host + f.Path, "SFTP_ADDRESS": f.SFTP.Host, "KEYS": f.Keys, "FINGERPRINT": ssh.FingerprintSHA256(key),
			"FTP_URL": f.FTP.String(), "FTP_PORT": f.FTP.Port(), "FTP_DIR": f.FTP.Path, "PASSWORD": password,
		} {
			ts.Setenv(name, value)
		}
		line := fmt.Sprintf("[%s]:%s %s", f.SFTP.Hostname(), f.SFTP.Port(), ts.ReadFile(filepath.Join(f.Keys, "sshd_host_ecdsa.pub")))
		ts.Check(os.WriteFile(ts.MkAbs("known_hosts"), []byte(line), 0o600))
	case "proxy":
		serveProxy(ts, ts.Getenv("SFTP_ADDRESS"))
	}
}

func serveProxy(ts *testscript.TestScript, only string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != only || r.Header.Get("Proxy-Authorization") != "Basic dTpw" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		server, err := net.Dial("tcp", only)
		if err != nil {
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	ts.Defer(proxy.Close)
	ts.Setenv("PROXY_PORT", proxy.URL[strings.LastIndex(proxy.URL, ":")+1:])
}

// tar FILE ENTRY… writes a .tar.gz. An entry is NAME=TEXT, NAME>TARGET for a link,
// or NAME! for a header that promises a terabyte.
func makeTar(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, entry := range args[1:] {
		name, text, _ := strings.Cut(entry, "=")
		header := &tar.Header{Name: name, Size: int64(len(text)), Mode: 0o644}
		if name, target, link := strings.Cut(entry, ">"); link {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, huge := strings.CutSuffix(entry, "!"); huge {
			header.Name, header.Size = name, 1<<40
		}
		ts.Check(archive.WriteHeader(header))
		_, err := io.WriteString(archive, text)
		ts.Check(err)
	}
	_ = archive.Close() // It objects to the missing terabyte.
	ts.Check(errors.Join(compressed.Close(), os.WriteFile(ts.MkAbs(args[0]), packed.Bytes(), 0o666)))
}
