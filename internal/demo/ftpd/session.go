package ftpd

import (
	"bufio"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"time"
)

const timeFormat = "20060102150405"

type session struct {
	*Server
	control  net.Conn
	name     string
	loggedIn bool
	folder   string // from "/"
	renaming string
	offset   int64
	passive  net.Listener
}

func serve(ctx context.Context, server *Server, control net.Conn) {
	ctx, end := context.WithCancel(ctx) // which closes every socket of the session
	defer end()
	context.AfterFunc(ctx, func() { _ = control.Close() })
	s := &session{Server: server, control: control, folder: "/"}
	defer s.closePassive()
	s.reply("220 Trestle demo")
	for lines := bufio.NewScanner(control); lines.Scan(); {
		verb, argument, _ := strings.Cut(lines.Text(), " ")
		if verb = strings.ToUpper(verb); verb == "QUIT" {
			s.reply("221 Goodbye")
			return
		}
		s.reply(s.command(ctx, verb, argument))
	}
}

// reply leaves a dead connection for the next read to find.
func (s *session) reply(text string) { _, _ = io.WriteString(s.control, text+"\r\n") }

func (s *session) command(ctx context.Context, verb, argument string) string {
	switch verb {
	case "USER":
		s.name, s.loggedIn = argument, false
		return "331 Password, please"
	case "PASS":
		if s.loggedIn = subtle.ConstantTimeCompare([]byte(s.name+"\n"+argument), []byte(s.user+"\n"+s.password)) == 1; s.loggedIn {
			return "230 Logged in"
		}
		return "530 Wrong name or password"
	case "FEAT":
		return "211-Features\r\n EPSV\r\n MDTM\r\n MLST type*;size*;modify*;\r\n REST STREAM\r\n SIZE\r\n UTF8\r\n211 End"
	case "SYST":
		return "215 UNIX Type: L8"
	case "TYPE", "OPTS", "NOOP", "MODE", "STRU":
		return "200 OK"
	}
	if !s.loggedIn {
		return "530 Log in first"
	}
	reply, err := s.fileCommand(ctx, verb, argument)
	if err != nil {
		return "550 No such file, or not allowed"
	}
	return reply
}

func (s *session) fileCommand(ctx context.Context, verb, argument string) (string, error) {
	name := s.resolve(argument)
	switch verb {
	case "PWD":
		return `257 "` + strings.ReplaceAll(s.folder, `"`, `""`) + `"`, nil
	case "CWD":
		return s.enter(name)
	case "CDUP":
		return s.enter(s.resolve(".."))
	case "MKD":
		return "257 Made", s.root.Mkdir(name, 0o750)
	case "DELE", "RMD":
		return "250 Removed", s.root.Remove(name)
	case "RNFR":
		s.renaming = name
		_, err := s.root.Lstat(name)
		return "350 To what?", err
	case "RNTO":
		return "250 Renamed", s.root.Rename(s.renaming, name)
	case "SIZE", "MDTM":
		return s.describe(verb, name)
	case "REST":
		_, err := fmt.Sscan(argument, &s.offset)
		return "350 Go on", err
	case "EPSV", "PASV":
		return s.openPassive(ctx, verb)
	case "LIST", "NLST", "MLSD":
		if strings.HasPrefix(argument, "-") {
			name = s.resolve("")
		}
		return s.list(ctx, verb, name)
	case "RETR", "STOR", "APPE":
		return s.transferFile(ctx, verb, name)
	}
	return "502 Not implemented", nil
}

// resolve gives a name within the served folder.
func (s *session) resolve(name string) string {
	if !path.IsAbs(name) {
		name = path.Join(s.folder, name)
	}
	return path.Join(".", path.Clean(name))
}

func (s *session) enter(name string) (string, error) {
	if info, err := s.root.Stat(name); err != nil || !info.IsDir() {
		return "", fs.ErrNotExist
	}
	s.folder = path.Join("/", name)
	return "250 OK", nil
}

func (s *session) describe(verb, name string) (string, error) {
	info, err := s.root.Stat(name)
	switch {
	case err != nil || info.IsDir():
		return "", fs.ErrNotExist
	case verb == "SIZE":
		return fmt.Sprint("213 ", info.Size()), nil
	}
	return "213 " + info.ModTime().UTC().Format(timeFormat), nil
}

func (s *session) closePassive() {
	if s.passive != nil {
		_ = s.passive.Close()
		s.passive = nil
	}
}

func (s *session) openPassive(ctx context.Context, verb string) (reply string, err error) {
	s.closePassive()
	if s.passive, err = listen(ctx); err != nil {
		return "", err
	}
	port := s.passive.Addr().(*net.TCPAddr).Port
	if verb == "EPSV" {
		return fmt.Sprintf("229 Passive (|||%d|)", port), nil
	}
	return fmt.Sprintf("227 Passive (127,0,0,1,%d,%d)", port>>8, port&0xff), nil
}

func (s *session) transfer(ctx context.Context, move func(data net.Conn) error) string {
	if s.passive == nil {
		return "425 Use PASV or EPSV first"
	}
	defer s.closePassive()
	s.reply("150 Opening the data connection")
	_ = s.passive.(*net.TCPListener).SetDeadline(time.Now().Add(5 * time.Second))
	data, err := s.passive.Accept()
	if err != nil {
		return "425 No data connection"
	}
	defer context.AfterFunc(ctx, func() { _ = data.Close() })()
	if err, closeErr := move(data), data.Close(); err != nil || closeErr != nil {
		return "426 The transfer broke off"
	}
	return "226 Done"
}

func (s *session) transferFile(ctx context.Context, verb, name string) (string, error) {
	flag := map[string]int{"RETR": os.O_RDONLY, "STOR": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, "APPE": os.O_WRONLY | os.O_CREATE | os.O_APPEND}[verb]
	offset := s.offset
	if s.offset = 0; offset > 0 {
		flag &^= os.O_TRUNC
	}
	file, err := s.root.OpenFile(name, flag, 0o640)
	if err != nil {
		return "", err
	}
	reply := s.transfer(ctx, func(data net.Conn) error {
		_, err := file.Seek(offset, io.SeekStart)
		if err == nil && verb == "RETR" {
			_, err = io.Copy(data, file)
		} else if err == nil {
			_, err = io.Copy(file, data)
		}
		return err
	})
	return reply, file.Close()
}

func (s *session) list(ctx context.Context, verb, folder string) (string, error) {
	entries, err := fs.ReadDir(s.root.FS(), folder)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue // it has just been removed
		}
		switch at := info.ModTime().UTC(); verb {
		case "LIST":
			fmt.Fprintf(&text, "%s 1 demo demo %d %s ", info.Mode(), info.Size(), at.Format("Jan _2 15:04"))
		case "MLSD":
			fmt.Fprintf(&text, "type=%s;size=%d;modify=%s; ", map[bool]string{true: "dir", false: "file"}[info.IsDir()], info.Size(), at.Format(timeFormat))
		}
		text.WriteString(entry.Name() + "\r\n")
	}
	return s.transfer(ctx, func(data net.Conn) error {
		_, err := io.WriteString(data, text.String())
		return err
	}), nil
}
