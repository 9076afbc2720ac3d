package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/jlaffaye/ftp"

	"github.com/etl-run/etl/internal/config"
)

type ftpServer struct {
	site
	hangUp context.CancelFunc
	// mu gives the session to one command at a time.
	mu     sync.Mutex
	client *ftp.ServerConn
}

// OpenFTP logs in to a connection. The session ends with ctx at the latest.
func OpenFTP(ctx context.Context, project *config.Config, name string) (Store, error) {
	settings, err := project.Server(name, "ftp", slices.Concat(serverFields, []string{"tls", "caFile"})...)
	if err != nil {
		return nil, err
	}
	security, known := map[string]string{"": "none", "ftp": "none", "ftps": "explicit"}[settings.URL.Scheme]
	if !known {
		return nil, fmt.Errorf("the URL of the connection %q has to start with ftp:// or ftps://", name)
	}
	security = cmp.Or(settings.Text("tls"), security)
	port, known := map[string]string{"none": "21", "explicit": "21", "implicit": "990"}[security]
	if !known {
		return nil, fmt.Errorf("%stls is one of none, explicit and implicit", settings.Prefix)
	}
	s := &ftpServer{}
	if s.site, err = newSite(settings, "ftp", port); err != nil {
		return nil, err
	}
	ctx, s.hangUp = context.WithCancel(ctx)
	if err := s.connect(ctx, project, settings, security); err != nil {
		s.hangUp()
		return nil, failed(s, "connecting to", "", err)
	}
	return s, nil
}

func (s *ftpServer) connect(ctx context.Context, project *config.Config, settings config.Server, security string) error {
	secure, err := trusting(project, settings.Text("caFile"))
	if err != nil {
		return err
	}
	secure.ServerName, _, _ = net.SplitHostPort(s.address)
	secure.ClientSessionCache = tls.NewLRUClientSessionCache(1) // Servers demand the same session for data.
	options := []ftp.DialOption{ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		conn, err := dialFor(ctx, address)
		switch forData := s.client != nil; {
		case err != nil || security == "none":
		case forData:
			conn = &secureData{Conn: tls.Client(conn, secure)}
		case security == "implicit":
			conn = tls.Client(conn, secure)
		}
		return conn, err
	})}
	switch security {
	case "explicit":
		options = append(options, ftp.DialWithExplicitTLS(secure))
	case "implicit":
		options = append(options, ftp.DialWithTLS(secure))
	}
	if s.client, err = ftp.Dial(s.address, options...); err != nil {
		return err
	}
	user := cmp.Or(settings.User, "anonymous")
	if err := s.client.Login(user, settings.Password.Reveal()); err != nil {
		return fmt.Errorf("logging in as %s: %w", user, err)
	}
	home, err := s.client.CurrentDir()
	s.startAt(home)
	return err
}

// secureData is a data connection with TLS.
type secureData struct {
	*tls.Conn
	downloads bool
}

func (d *secureData) Read(p []byte) (int, error) {
	d.downloads = true
	return d.Conn.Read(p)
}

// Close waits for the server to end an upload. With its session tickets unread, closing would reset the connection and cut the file short.
func (d *secureData) Close() error {
	if !d.downloads && d.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, d.Conn)
	}
	_ = d.Conn.Close() // The server's reply tells whether all has arrived.
	return nil
}

func (s *ftpServer) Close() error {
	defer s.hangUp()
	_ = s.client.Quit() // All that was done has been confirmed.
	return nil
}

func (s *ftpServer) Stat(_ context.Context, path string) (Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, err := s.stat(path)
	return entry, failed(s, "looking for", path, err)
}

// stat falls back on the folder's listing, as a refusal does not tell a missing file from a forbidden one.
func (s *ftpServer) stat(wanted string) (Entry, error) {
	if s.client.ChangeDir(wanted) == nil || wanted == "/" {
		return Entry{Path: wanted, Folder: true}, nil
	}
	if found, err := s.client.GetEntry(wanted); err == nil {
		return s.entry(wanted, found)
	}
	siblings, err := s.list(path.Dir(wanted))
	if i := slices.IndexFunc(siblings, func(e *ftp.Entry) bool { return e.Name == path.Base(wanted) }); i >= 0 {
		return s.entry(wanted, siblings[i])
	}
	return Entry{}, cmp.Or(err, fs.ErrNotExist)
}

// list enters the folder first, since servers take the argument of LIST for options and patterns.
func (s *ftpServer) list(folder string) ([]*ftp.Entry, error) {
	err := s.client.ChangeDir(folder)
	if err == nil {
		return s.listHere()
	}
	if errors.As(err, new(*textproto.Error)) {
		if _, missing := s.stat(folder); errors.Is(missing, fs.ErrNotExist) {
			return nil, missing
		}
	}
	return nil, err
}

// listHere makes up for the lines of LIST that the library cannot read and silently drops, such as those
// with the months of another language: FTP has no standard for them. Like links, these files are asked about one by one.
func (s *ftpServer) listHere() ([]*ftp.Entry, error) {
	listed, err := s.client.List("")
	if err != nil || s.client.IsTimePreciseInList() { // That is MLSD, which has a standard.
		return listed, err
	}
	names, err := s.client.NameList("")
	if reply, ok := errors.AsType[*textproto.Error](err); ok && (reply.Code == ftp.StatusFileActionIgnored || reply.Code >= 500) {
		return listed, nil // Some servers answer so for an empty folder.
	}
	known := map[string]bool{}
	for _, entry := range listed {
		known[entry.Name] = true
	}
	for _, name := range names {
		if name = path.Base(name); !known[name] {
			listed = append(listed, &ftp.Entry{Name: name, Type: ftp.EntryTypeLink})
		}
	}
	return listed, err
}

func (s *ftpServer) entry(path string, found *ftp.Entry) (e Entry, err error) {
	e = Entry{Path: path, Bytes: int64(found.Size), Modified: found.Time, Folder: found.Type == ftp.EntryTypeFolder}
	if found.Type == ftp.EntryTypeLink {
		e.Bytes, err = s.client.FileSize(path)
		e.Folder = err != nil
	}
	if !e.Folder && !s.client.IsTimePreciseInList() && s.client.IsGetTimeSupported() {
		e.Modified, err = s.client.GetTime(path)
		return e, err
	}
	return e, nil
}

func (s *ftpServer) List(_ context.Context, folder string) (entries []Entry, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed, err := s.list(folder)
	for _, found := range listed {
		if err == nil && isPlainName(found.Name) {
			var entry Entry
			entry, err = s.entry(path.Join(folder, found.Name), found)
			entries = append(entries, entry)
		}
	}
	return entries, failed(s, "listing", folder, err)
}

func (s *ftpServer) Get(_ context.Context, file Entry, to *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	content, err := s.client.Retr(file.Path)
	if err != nil {
		return failed(s, "reading", file.Path, err)
	}
	size, err := io.Copy(to, io.LimitReader(content, file.Bytes+1))
	if err = errors.Join(err, content.Close()); size > file.Bytes || err == nil && size < file.Bytes {
		err = ErrChanged
	}
	return failed(s, "reading", file.Path, err)
}

func (s *ftpServer) Put(_ context.Context, from, target string) error {
	content, size, err := openSized(from)
	if err != nil {
		return err
	}
	defer content.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.ChangeDir(target) == nil {
		return failed(s, "writing", target, errFolder)
	}
	s.makeFolder(path.Dir(target))
	hidden := aside(target)
	if err = s.client.Stor(hidden, content); err == nil {
		err = s.publish(hidden, target, size)
	}
	if err != nil {
		_ = s.client.Delete(hidden)
	}
	return failed(s, "writing", target, err)
}

// publish checks the size first, since FTP takes a broken connection for the end of the file.
func (s *ftpServer) publish(hidden, target string, size int64) error {
	if stored, err := s.client.FileSize(hidden); err == nil && stored != size {
		return fmt.Errorf("the server has stored %d of %d bytes", stored, size)
	}
	err := s.client.Rename(hidden, target)
	if err != nil && swapIn(hidden, target, s.client.Rename, s.client.Delete) == nil {
		return nil
	}
	return err
}

// makeFolder leaves it to the upload to report a failure.
func (s *ftpServer) makeFolder(folder string) {
	if folder != "/" && s.client.ChangeDir(folder) != nil {
		s.makeFolder(path.Dir(folder))
		_ = s.client.MakeDir(folder)
	}
}

func (s *ftpServer) Remove(_ context.Context, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return failed(s, "removing", path, s.client.Delete(path))
}
