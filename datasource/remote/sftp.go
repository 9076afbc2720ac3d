package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/pkg/sftp"

	"github.com/etl-run/etl/internal/config"
)

type sftpServer struct {
	site
	client *sftp.Client
	hangUp context.CancelFunc
}

// OpenSFTP logs in to the connection of a system, "sftp" or "scp". The session ends with ctx at the latest.
func OpenSFTP(ctx context.Context, project *config.Config, name, system string) (Store, error) {
	settings, err := project.Server(name, system, slices.Concat(serverFields, sshFields)...)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", "sftp", "scp", "ssh"}, settings.URL.Scheme) {
		return nil, fmt.Errorf("the URL of the connection %q has to start with sftp://", name)
	}
	s := &sftpServer{}
	if s.site, err = newSite(settings, "sftp", "22"); err != nil {
		return nil, err
	}
	ctx, s.hangUp = context.WithCancel(ctx)
	if err := s.connect(ctx, project, settings); err != nil {
		s.hangUp()
		return nil, failed(s, "connecting to", "", err)
	}
	return s, nil
}

func (s *sftpServer) connect(ctx context.Context, project *config.Config, settings config.Server) error {
	session, err := connectSSH(ctx, project, settings, s.address)
	if err != nil {
		return err
	}
	if s.client, err = sftp.NewClient(session, sftp.UseConcurrentWrites(true)); err != nil {
		return fmt.Errorf("the server has to offer SFTP, as no shell command is run there: %w", err)
	}
	home, err := s.client.Getwd()
	s.startAt(home)
	return err
}

func (s *sftpServer) Close() error {
	s.hangUp()
	return nil
}

func infoEntry(path string, info fs.FileInfo) Entry {
	return Entry{Path: path, Bytes: info.Size(), Modified: info.ModTime(), Folder: info.IsDir()}
}

func (s *sftpServer) Stat(_ context.Context, path string) (Entry, error) {
	info, err := s.client.Stat(path)
	if err != nil {
		return Entry{}, failed(s, "looking for", path, err)
	}
	return infoEntry(path, info), nil
}

func (s *sftpServer) List(ctx context.Context, folder string) (entries []Entry, err error) {
	infos, err := s.client.ReadDirContext(ctx, folder)
	if err != nil {
		return nil, failed(s, "listing", folder, err)
	}
	for _, info := range infos {
		if !isPlainName(info.Name()) {
			continue
		}
		path := path.Join(folder, info.Name())
		if info.Mode()&fs.ModeSymlink != 0 {
			if info, err = s.client.Stat(path); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, failed(s, "following", path, err)
			}
		}
		if info.IsDir() || info.Mode().IsRegular() {
			entries = append(entries, infoEntry(path, info))
		}
	}
	return entries, nil
}

func (s *sftpServer) Get(ctx context.Context, file Entry, to *os.File) error {
	content, err := s.client.Open(file.Path)
	if err != nil {
		return failed(s, "reading", file.Path, err)
	}
	size, err := content.WriteTo(to)
	if err = errors.Join(err, content.Close()); err != nil {
		return failed(s, "reading", file.Path, err)
	}
	now, err := s.Stat(ctx, file.Path)
	if err == nil && (size != file.Bytes || now.Bytes != file.Bytes || !now.Modified.Equal(file.Modified)) {
		return failed(s, "reading", file.Path, ErrChanged)
	}
	return err
}

func (s *sftpServer) Put(_ context.Context, from, target string) error {
	hidden := aside(target)
	err := s.upload(from, hidden)
	if err == nil {
		err = s.rename(hidden, target)
	}
	if err != nil {
		_ = s.client.Remove(hidden)
	}
	return failed(s, "writing", target, err)
}

func (s *sftpServer) upload(from, to string) error {
	content, err := os.Open(from)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := s.client.MkdirAll(path.Dir(to)); err != nil {
		return err
	}
	file, err := s.client.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(content)
	if _, syncs := s.client.HasExtension("fsync@openssh.com"); syncs && err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (s *sftpServer) rename(from, to string) error {
	old, err := s.client.Stat(to)
	switch _, replaces := s.client.HasExtension("posix-rename@openssh.com"); {
	case err != nil:
		return s.client.Rename(from, to)
	case old.IsDir():
		return errFolder
	case replaces:
		_ = s.client.Chmod(from, old.Mode().Perm()) // Not every server lets its users.
		return s.client.PosixRename(from, to)
	}
	return swapIn(from, to, s.client.Rename, s.client.Remove)
}

var errFolder = errors.New("it is a folder; name a file in it")

// swapIn replaces a file on a server whose rename does not. After a failure the old file is back.
func swapIn(from, to string, rename func(from, to string) error, remove func(string) error) error {
	old := aside(to)
	if err := rename(to, old); err != nil {
		return err
	}
	if err := rename(from, to); err != nil {
		return errors.Join(err, rename(old, to))
	}
	_ = remove(old) // It is hidden, and the write stands.
	return nil
}

func (s *sftpServer) Remove(_ context.Context, path string) error {
	return failed(s, "removing", path, s.client.Remove(path))
}
