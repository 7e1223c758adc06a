package azure

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"sync"

	"trestle/internal/adapter/files"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
)

// service returns the connection of a linked service or connector.
func (c *compiler) service(name string, schemes []string) *conn.Connection {
	connection, named := lookUp(c.Services, name)
	if !named {
		c.refuse("name a connection for %s under services", name)
		return &conn.Connection{}
	}
	found, err := c.Connections.Get(connection, schemes...)
	c.check(err)
	return cmp.Or(found, &conn.Connection{})
}

// storage is a storage account or file share. Azure's paths start with their container; on a connection
// such as azblob://* that is the container, and on any other it is a folder.
type storage struct {
	set        *conn.Set
	connection *conn.Connection
	containers sync.Map
}

func (c *compiler) storage(service string) *storage {
	return &storage{set: c.Connections, connection: c.service(service, vfs.Schemes)}
}

func (s *storage) file(parts ...string) (files.File, error) {
	segments := strings.FieldsFunc(strings.Join(parts, "/"), func(r rune) bool { return r == '/' || r == '\\' })
	if len(segments) > 0 {
		if err := files.CheckName(strings.Join(segments, "/")); err != nil {
			return files.File{}, err
		}
	}
	if s.connection.URL.Host != "*" {
		return files.At(s.connection, path.Join(segments...))
	}
	if len(segments) == 0 {
		return files.File{}, errors.New("the path names no container")
	}
	container, known := s.containers.Load(segments[0])
	if !known {
		address, settings := *s.connection.URL, s.connection.Settings
		address.Host = segments[0]
		settings.URL = address.String()
		var err error
		if container, err = s.set.Add(s.connection.Name+"/"+segments[0], settings); err != nil {
			return files.File{}, err
		}
		s.containers.Store(segments[0], container)
	}
	return files.At(container.(*conn.Connection), path.Join(segments[1:]...))
}
