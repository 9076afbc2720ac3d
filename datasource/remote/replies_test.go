package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/textproto"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/etl-run/etl/internal/config"
)

func TestReplies(t *testing.T) {
	for _, c := range []struct {
		reply     error
		want      string
		transient bool
	}{
		{minio.ErrorResponse{StatusCode: 429, Message: "slow down"}, "slow down", true},
		{minio.ErrorResponse{StatusCode: 400, Code: "RequestTimeout", Message: "idle"}, "idle", true},
		{minio.ErrorResponse{StatusCode: 403, Code: "InvalidObjectState"}, "restore it", false},
		{minio.ErrorResponse{StatusCode: 403, Code: "RequestTimeTooSkewed"}, "clock", false},
		{&textproto.Error{Code: 450, Msg: "busy"}, "busy", true},
		{&textproto.Error{Code: 550, Msg: "no"}, "no", false},
	} {
		err := new(S3).failed("reading", "/b/k", c.reply)
		if !strings.Contains(err.Error(), c.want) || Transient(err) != c.transient || errors.Is(err, fs.ErrPermission) {
			t.Errorf("%v: got %v, transient %t", c.reply, err, Transient(err))
		}
	}
}

// serveFTP answers one client by a table. The replies to LIST and NLST go through a data connection.
func serveFTP(t *testing.T, replies map[string]string) (address string) {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	control, data := listen(), listen()
	replies["EPSV"] = fmt.Sprintf("229 (|||%d|)", data.Addr().(*net.TCPAddr).Port)
	go func() {
		conn, err := control.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for client, reply := textproto.NewConn(conn), "220 ready"; client.PrintfLine("%s", reply) == nil; {
			line, err := client.ReadLine()
			if err != nil {
				return
			}
			verb, _, _ := strings.Cut(line, " ")
			if reply = replies[verb]; reply == "" {
				reply = "502 unknown"
			} else if verb == "LIST" || verb == "NLST" {
				transfer, err := data.Accept()
				if err != nil {
					return
				}
				_, _ = fmt.Fprint(transfer, reply)
				_ = transfer.Close()
				reply = "150 sent\r\n226 done"
			}
		}
	}()
	return control.Addr().String()
}

func TestFTPListingInAnotherLanguage(t *testing.T) {
	address := serveFTP(t, map[string]string{
		"USER": "230 in", "TYPE": "200 ok", "PWD": `257 "/"`, "CWD": "250 ok", "SIZE": "213 7", "NLST": "a.csv\r\nb.csv\r\n",
		"LIST": "-rw-r--r-- 1 ftp ftp 5 Sep 30 2024 a.csv\r\n-rw-r--r-- 1 ftp ftp 7 Okt 01 2024 b.csv\r\n",
	})
	project, err := config.Load(t.TempDir(), []string{"a.ftp.url=ftp://" + address}, nil)
	if err != nil {
		t.Fatal(err)
	}
	store, err := OpenFTP(t.Context(), project, "a")
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	entries, err := store.List(t.Context(), "/")
	if err != nil || len(entries) != 2 || entries[1].Path != "/b.csv" || entries[1].Bytes != 7 || entries[1].Folder {
		t.Errorf("got %+v, %v", entries, err)
	}
}
