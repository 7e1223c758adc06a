package conn

import "time"

// Settings declares a connection.
type Settings struct {
	URL      string `key:"url" required:"true" secret:"true" help:"Where the connection leads. Its scheme gives the kind."`
	User     string `key:"user" help:"The user name, account name or access key id, in place of the one in the URL."`
	Password string `key:"password" secret:"true" help:"The password or secret key, in place of the one in the URL. It needs no escaping here."`

	Trust       string `key:"trust" help:"PEM certificates, or a file of them, to trust in place of the system's: an authority, or the server's own."`
	Insecure    bool   `key:"insecure" help:"Accept any certificate or host key. Anyone on the network can then pose as the server."`
	Certificate string `key:"certificate" help:"A PEM client certificate, or its file."`
	Key         string `key:"key" secret:"true" help:"The private key of the client certificate or of an SFTP login, or its file."`

	Timeout time.Duration `key:"timeout" default:"30s" help:"How long the server may stay silent before the connection is dropped and made again."`
	Limit   int           `key:"limit" default:"8" help:"The most connections open to the server at once, across all ports."`

	Implicit bool   `key:"implicit" help:"FTPS: start with TLS instead of asking for it. Port 990 implies this."`
	Passive  string `key:"passive" default:"auto" oneof:"auto plain" help:"FTP: auto tries extended passive mode and falls back; plain uses PASV alone."`
	Mailbox  bool   `key:"mailbox" help:"FTP and SFTP: the server allows one read of each file. Read in sequence, rename nothing and ask nothing once a file is open."`
}
