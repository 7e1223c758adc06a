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

	Via     string        `key:"via" help:"The relay through which the server is reached."`
	Timeout time.Duration `key:"timeout" default:"30s" help:"How long the server may stay silent before the connection is dropped and made again."`
	Limit   int           `key:"limit" default:"8" help:"The most connections open to the server at once, across all ports."`

	Implicit   bool   `key:"implicit" help:"FTPS: start with TLS instead of asking for it. Port 990 implies this."`
	Passive    string `key:"passive" default:"auto" oneof:"auto plain" help:"FTP: auto tries extended passive mode and falls back; plain uses PASV alone."`
	Mailbox    bool   `key:"mailbox" help:"FTP and SFTP: the server allows one read of each file. Read in sequence, rename nothing and ask nothing once a file is open."`
	HostKey    string `key:"hostkey" help:"SFTP: the server's key, as a SHA256: fingerprint or a line of known_hosts. Put commas between several."`
	Passphrase string `key:"passphrase" secret:"true" help:"SFTP: the passphrase of the private key."`
	Algorithms string `key:"algorithms" help:"SFTP: outdated algorithms to allow for this server, with commas between, such as ssh-rsa or diffie-hellman-group1-sha1."`

	Endpoint string `key:"endpoint" help:"Azure Blob and S3: the service's URL, when it is not the public cloud's."`
	Region   string `key:"region" help:"S3: the bucket's region. Without it the service is asked."`
	Token    string `key:"token" secret:"true" help:"Azure Blob and Service Bus: a shared access signature. S3: a session token. HTTP: a bearer token."`

	Auth      string `key:"auth" oneof:"entra managed-identity" help:"Azure SQL, Blob, Service Bus, HTTP and mail: sign in with Entra ID. With entra, user is the application's id, and it has a password or a certificate. With managed-identity, user may name an identity."`
	Tenant    string `key:"tenant" help:"Entra ID: the directory's id."`
	Authority string `key:"authority" help:"Entra ID: the sign-in service's URL, when it is not the public cloud's."`

	TokenURL string `key:"token_url" help:"HTTP and mail: sign in with OAuth2 client credentials at this address. The client's id is user, and its secret is password."`
	Scope    string `key:"scope" help:"OAuth2 and Entra ID: the scopes to ask for, with spaces between."`
	Account  string `key:"account" help:"Mail with OAuth2 or Entra ID: the mailbox's address."`

	Cleartext bool `key:"cleartext" help:"Mail, and the Service Bus emulator: do without TLS. Anyone on the network can then read the messages and the password."`
}
