package testserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// FileServer serves a folder.
type FileServer struct {
	URL, Folder, Port string
	// Connection is a YAML value for the `connections` section, with all that the login needs.
	Connection string
	// KeyFile and HostKey are those of an SFTP server.
	KeyFile string
	HostKey ssh.PublicKey
}

func servedFolder(t testing.TB, home string) string {
	t.Helper()
	folder := filepath.Join(home, "files")
	Must(t, os.Mkdir(folder, 0o750))
	Must(t, handOver(folder))
	return folder
}

// FTP starts vsftpd, with an anonymous login that may do anything. Options are lines of vsftpd.conf.
func FTP(t testing.TB, options ...string) *FileServer {
	t.Helper()
	program, home := Program(t, "vsftpd", "apt-get install vsftpd"), Folder(t)
	s := &FileServer{Folder: servedFolder(t, home), Port: FreePort(t)}
	s.URL = "ftp://127.0.0.1:" + s.Port
	s.Connection = s.URL
	config := WriteFile(t, home, "vsftpd.conf", strings.Join(append([]string{
		"listen=YES", "listen_address=127.0.0.1", "listen_port=" + s.Port, "background=NO", "run_as_launching_user=YES",
		"anonymous_enable=YES", "anon_root=" + s.Folder, "write_enable=YES", "anon_upload_enable=YES", "anon_mkdir_write_enable=YES",
		"anon_other_write_enable=YES", "anon_umask=022", "anon_world_readable_only=NO", "seccomp_sandbox=NO", "port_enable=NO",
	}, options...), "\n")+"\n")
	Serve(t, Command(home, program, config), s.Port, nil)
	return s
}

// FTPS is like FTP, but insists on TLS, and on data connections that resume its session.
func FTPS(t testing.TB, options ...string) *FileServer {
	t.Helper()
	certificate := NewCertificate(t)
	s := FTP(t, append([]string{
		"ssl_enable=YES", "allow_anon_ssl=YES", "force_anon_logins_ssl=YES", "force_anon_data_ssl=YES", "require_ssl_reuse=YES",
		"strict_ssl_read_eof=YES", "ssl_ciphers=HIGH", "rsa_cert_file=" + certificate.File, "rsa_private_key_file=" + certificate.KeyFile,
	}, options...)...)
	s.URL = "ftps://127.0.0.1:" + s.Port
	s.Connection = "{url: '" + s.URL + "', trust: '" + certificate.File + "'}"
	return s
}

// SFTP starts OpenSSH with an RSA host key, which the connection pins, and an Ed25519 one. Options are lines of sshd_config.
func SFTP(t testing.TB, options ...string) *FileServer {
	t.Helper()
	program, home := Program(t, "sshd", "apt-get install openssh-server"), Folder(t)
	s := &FileServer{Folder: servedFolder(t, home), Port: FreePort(t)}
	newKey := func(name string, key any, err error) (string, ssh.PublicKey) {
		Must(t, err)
		block, err := ssh.MarshalPrivateKey(key, "")
		Must(t, err)
		signer, err := ssh.NewSignerFromKey(key)
		Must(t, err)
		return WriteFile(t, home, name, string(pem.EncodeToMemory(block))), signer.PublicKey()
	}
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	var rsaFile string
	rsaFile, s.HostKey = newKey("host-rsa", rsaKey, err)
	_, key, err := ed25519.GenerateKey(nil)
	otherFile, _ := newKey("host-ed25519", key, err)
	_, key, err = ed25519.GenerateKey(nil)
	var login ssh.PublicKey
	s.KeyFile, login = newKey("login", key, err)
	config := WriteFile(t, home, "sshd_config", strings.Join(append(options,
		"ListenAddress 127.0.0.1:"+s.Port, "HostKey "+rsaFile, "HostKey "+otherFile, "StrictModes no", "PidFile none", "UsePAM no",
		"AuthorizedKeysFile "+WriteFile(t, home, "authorized", string(ssh.MarshalAuthorizedKey(login))),
		"PasswordAuthentication no", "DisableForwarding yes", "Subsystem sftp internal-sftp", "ForceCommand internal-sftp",
	), "\n")+"\n")
	command := Command(home, program, "-D", "-e", "-f", config)
	keepAccount(command) // sshd lets nobody in under a locked account
	if os.Geteuid() == 0 {
		Must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	Serve(t, command, s.Port, nil)
	account, err := user.Current()
	Must(t, err)
	s.URL = "sftp://" + account.Username + "@127.0.0.1:" + s.Port + s.Folder
	s.Connection = "{url: '" + s.URL + "', key: '" + s.KeyFile + "', hostkey: '" + ssh.FingerprintSHA256(s.HostKey) + "'}"
	return s
}
