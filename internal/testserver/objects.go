package testserver

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// BlobServer is Azurite, with one container named test.
type BlobServer struct {
	// Connection is a YAML value for the `connections` section.
	Connection, Endpoint, Key string
	Container                 *container.Client
}

// Azurite starts Azurite. With a certificate it serves TLS, and takes the tokens that Authority gives.
func Azurite(t testing.TB, certificate *Certificate) *BlobServer {
	t.Helper()
	program, port := Program(t, "azurite-blob", "npm install --global --ignore-scripts azurite@3.35.0"), FreePort(t)
	s := &BlobServer{Endpoint: "http://127.0.0.1:" + port + "/account", Key: base64.StdEncoding.EncodeToString([]byte("test account key"))}
	args := []string{"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"}
	transport, trust := new(http.Transport), ""
	if certificate != nil {
		args = append(args, "--oauth", "basic", "--cert", certificate.File, "--key", certificate.KeyFile)
		s.Endpoint, trust = strings.Replace(s.Endpoint, "http", "https", 1), ", trust: '"+certificate.File+"'"
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true} // the test has just started this server
	}
	command := Command(Folder(t), program, args...)
	command.Env = append(command.Environ(), "AZURITE_ACCOUNTS=account:"+s.Key)
	keepAccount(command) // Node is often installed under a home folder
	Serve(t, command, port, nil)

	credential, err := container.NewSharedKeyCredential("account", s.Key)
	Must(t, err)
	options := new(container.ClientOptions)
	options.Transport = &http.Client{Transport: transport}
	s.Container, err = container.NewClientWithSharedKeyCredential(s.Endpoint+"/test", credential, options)
	Must(t, err)
	_, err = s.Container.Create(t.Context(), nil)
	Must(t, err)
	s.Connection = fmt.Sprintf("{url: 'azblob://account@test', password: '%s', endpoint: '%s'%s}", s.Key, s.Endpoint, trust)
	return s
}

// ObjectServer is gofakes3, with one bucket named test.
type ObjectServer struct {
	// Connection is a YAML value for the `connections` section.
	Connection string
	Backend    *s3mem.Backend
}

// S3 starts a stand-in for S3, which checks no signature.
func S3(t testing.TB) *ObjectServer {
	t.Helper()
	backend := s3mem.New()
	Must(t, backend.CreateBucket("test"))
	server := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	return &ObjectServer{fmt.Sprintf("{url: 's3://id:s3-secret@test', region: us-east-1, endpoint: '%s'}", server.URL), backend}
}

// Authority stands in for Entra ID's token service. It knows the password "right".
type Authority struct {
	// Settings are the YAML keys with which a connection signs in, but for its password.
	Settings string
	// Token is the one that it gave last.
	Token atomic.Value
}

// NewAuthority starts one.
func NewAuthority(t testing.TB, certificate Certificate) *Authority {
	t.Helper()
	a := new(Authority)
	server := httptest.NewUnstartedServer(a)
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate.TLS}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	a.Settings = fmt.Sprintf("auth: entra, authority: '%s', tenant: tenant, user: application, trust: '%s'", server.URL, certificate.File)
	return a
}

func (a *Authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	base := "https://" + r.Host + "/tenant"
	answer := map[string]any{"issuer": base + "/v2.0", "token_endpoint": base + "/oauth2/v2.0/token", "authorization_endpoint": base + "/oauth2/v2.0/authorize"}
	if r.Method == http.MethodPost && r.FormValue("client_secret") != "right" {
		w.WriteHeader(http.StatusUnauthorized)
		answer = map[string]any{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}
	} else if r.Method == http.MethodPost {
		audience, _, _ := strings.Cut(r.FormValue("scope"), "/.default")
		now := time.Now().Unix()
		claims := fmt.Appendf(nil, `{"aud":%q,"iss":"https://sts.windows.net/tenant/","iat":%d,"nbf":%[2]d,"exp":%d}`, audience, now-60, now+3600)
		token := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + base64.RawURLEncoding.EncodeToString(claims) + "."
		a.Token.Store(token)
		answer = map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": 3600}
	}
	_ = json.NewEncoder(w).Encode(answer)
}
