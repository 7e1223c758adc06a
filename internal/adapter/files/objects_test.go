package files_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
	"trestle/internal/testserver"
)

func TestAListingGoesPastItsFirstPageAndSkipsFolderMarkers(t *testing.T) {
	t.Parallel()
	server := testserver.S3(t)
	p := newPlace(t, server.Connection)
	put := func(name, text string) {
		_, err := server.Backend.PutObject("test", p.folder+"/"+name, map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)},
			strings.NewReader(text), int64(len(text)), nil)
		must(t, err)
	}
	for _, marker := range []string{"", "empty/", "sub", "sub/"} {
		put(marker, "")
	}
	put("sub/inner", "text")
	for i := range 5000 {
		put(fmt.Sprint(i), "text")
	}
	l := p.location("subfolders: true, after: leave")
	l.Drain()
	equal(t, "taken", l.Bodies(), slices.Repeat([]string{"text"}, 5001)...)
}

func TestAzureListingsArePagedAndItsFolderMarkersSkipped(t *testing.T) {
	t.Parallel()
	server := azurite(t)
	p := newPlace(t, server.Connection)
	for i := range 5 {
		p.put(fmt.Sprint(i), "text")
	}
	_, err := server.Container.NewBlockBlobClient(p.folder+"/marker").Upload(t.Context(), streaming.NopCloser(strings.NewReader("")),
		&blockblob.UploadOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}})
	must(t, err)

	// Azurite takes minutes to store 5,001 blobs, so a proxy makes the pages short.
	endpoint, _ := url.Parse(server.Endpoint)
	proxy := testserver.NewProxy(t, endpoint.Port())
	proxy.Set(rewriting("comp=list", "comp=list&maxresults=2"))
	p.connection = fmt.Sprintf("{url: 'azblob://test', endpoint: 'http://127.0.0.1:%s/account', token: '%s'}", proxy.Port, signature(t, server))
	l := p.location("")
	poll(t, l)
	equal(t, "taken", l.Bodies(), slices.Repeat([]string{"text"}, 5)...)
}

func signature(t *testing.T, server *testserver.BlobServer) string {
	signed, err := server.Container.GetSASURL(sas.ContainerPermissions{Read: true, List: true, Delete: true}, time.Now().Add(time.Hour), nil)
	must(t, err)
	_, query, _ := strings.Cut(signed, "?")
	return query
}

func TestABlobThatWasReplacedIsNotRemoved(t *testing.T) {
	t.Parallel()
	p := newPlace(t, azurite(t).Connection)
	p.put("a", "first")
	first, err := p.fs.Stat(t.Context(), p.folder+"/a")
	must(t, err)
	p.put("a", "second")
	if err := p.fs.(vfs.VersionRemover).RemoveVersion(t.Context(), p.folder+"/a", first.Version); !errors.Is(err, vfs.ErrChanged) {
		t.Error(err)
	}
	equal(t, "kept", p.lines(), "second")
}

func TestAzureTakesAConnectionStringAndShowsNoSignature(t *testing.T) {
	t.Parallel()
	server := azurite(t)
	must(t, pollOnce(t, fmt.Sprintf("{url: 'azblob://test', password: 'AccountName=account;AccountKey=%s;BlobEndpoint=%s'}", server.Key, server.Endpoint)))
	expectFault(t, pollOnce(t, strings.Replace(server.Connection, "@test", "@absent", 1)), fault.Unreachable, "ContainerNotFound")
	for _, connection := range []string{"url: 'azblob://test', token: 'sv=1&sig=pl%2Fanted&a=b'", "url: 'azblob://test?sv=1&sig=pl%2Fanted'"} {
		err := pollOnce(t, "{"+connection+", endpoint: 'http://127.0.0.1:"+testserver.FreePort(t)+"'}")
		if expectFault(t, err, fault.Unreachable, "refused"); strings.Contains(err.Error(), "anted") {
			t.Error(err)
		}
	}
}

func TestAzureSignsInWithEntraID(t *testing.T) {
	t.Parallel()
	certificate := testserver.NewCertificate(t)
	server, authority := testserver.Azurite(t, &certificate), testserver.NewAuthority(t, certificate)
	connection := fmt.Sprintf("{url: 'azblob://test', endpoint: '%s', %s, password: right}", server.Endpoint, authority.Settings)
	p := newPlace(t, connection)
	p.port("a", "").MustSend(named("", "text"))
	equal(t, "written", p.lines(), "text")
	expectFault(t, pollOnce(t, strings.Replace(connection, "right", "wrong", 1)), fault.Refused, "AADSTS")
}
