package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/url"
	"path"
	"regexp"
	"strings"

	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// Operation is what an action asks of a connector.
type Operation struct {
	// Service is the name of the connector's connection, or for a send that of the queue or topic.
	Service string
	Kind    string // one of those below, or empty if it is not supported
	Inputs  any    // in the names that the built-in connectors use
}

// The kinds of operation.
const (
	Send   = "send"
	Write  = "write"
	Get    = "get"
	Remove = "remove"
	Query  = "query"
	Rows   = "rows"
)

// The properties of a message for a queue, which its send port reads.
const (
	SessionProperty = "SBMessaging.SessionId"
	IDProperty      = "SBMessaging.MessageId"
	LabelProperty   = "SBMessaging.Label"
	// OwnPrefix starts those of the message's own properties.
	OwnPrefix = "Queue."
)

var (
	connectionKey = regexp.MustCompile(`\['([^']+)'\]\['connectionId'\]`)
	sendPath      = regexp.MustCompile(`^/(?:@\{(?:encodeURIComponent\()+'([^']+)'\)+\}|([\w.-]+))/messages$`)
	tablePath     = regexp.MustCompile(`^(?:/v2)?/datasets/(?:default|@\{.*?\})/tables/(.+)/items$`)
	filePath      = regexp.MustCompile(`^(?:/v2)?/datasets/(?:default|@\{.*?\})/(files|GetFileContentByPath(?:V2)?)(?:/(.+?))?(/content)?$`)
)

// OperationOf reads the inputs of an ApiConnection or ServiceProvider action.
func OperationOf(inputs any) Operation {
	if provider := wdl.At(inputs, "serviceProviderConfiguration"); provider != nil {
		return builtInOperation(provider, wdl.At(inputs, "parameters"))
	}
	method, route := strings.ToLower(wdl.TextAt(inputs, "method")), wdl.TextAt(inputs, "path")
	if queue := sendPath.FindStringSubmatch(route); queue != nil && method == "post" {
		return Operation{queue[1] + queue[2], Send, map[string]any{"message": wdl.At(inputs, "body"), "base64": true}}
	}
	o := Operation{Service: wdl.TextAt(inputs, "host", "connection", "referenceName")}
	if key := connectionKey.FindStringSubmatch(wdl.TextAt(inputs, "host", "connection", "name")); key != nil {
		o.Service = key[1]
	}
	if table := tablePath.FindStringSubmatch(route); table != nil && method == "get" && len(names(wdl.At(inputs, "queries"))) == 0 {
		return Operation{o.Service, Rows, table[1]}
	}
	parts := filePath.FindStringSubmatch(route)
	if parts == nil {
		return o
	}
	o.Inputs = map[string]any{
		"id": parts[2], "content": wdl.At(inputs, "body"), "containerName": wdl.At(inputs, "queries", "folderPath"),
		"blobName": cmp.Or(wdl.At(inputs, "queries", "name"), wdl.At(inputs, "queries", "path")), "overrideIfExists": true,
	}
	switch {
	case method == "get" && (parts[3] != "" || parts[1] != "files"):
		o.Kind = Get
	case method == "post" && parts[2] == "", method == "put":
		o.Kind = Write
	case method == "delete":
		o.Kind = Remove
	}
	return o
}

func builtInOperation(provider, parameters any) Operation {
	o := Operation{Service: wdl.TextAt(provider, "connectionName"), Inputs: parameters}
	operation := strings.ToLower(path.Base(wdl.TextAt(provider, "serviceProviderId")) + "/" + wdl.TextAt(provider, "operationId"))
	o.Kind = map[string]string{"azureblob/uploadblob": Write, "azureblob/readblob": Get, "azureblob/deleteblob": Remove, "sql/executequery": Query}[operation]
	if entity := wdl.TextAt(parameters, "entityName"); operation == "servicebus/sendmessage" && !strings.Contains(entity, "@") {
		o.Service, o.Kind = entity, Send
	}
	return o
}

func (c *compiler) connector(inputs any) {
	o := OperationOf(inputs)
	switch o.Kind {
	case "":
		c.refuse("the operation %.80s of %s is not supported",
			wdl.TextAt(inputs, "serviceProviderConfiguration", "operationId")+wdl.TextAt(inputs, "path"), cmp.Or(o.Service, "its connector"))
	case Send:
		c.send(o)
	case Query, Rows:
		c.sqlOperation(o)
	default:
		files, builtIn := c.storage(o.Service), c.current.kind == "serviceprovider"
		c.perform(o.Inputs, func(r run, inputs any) (job, error) { return fileOperation(files, o.Kind, inputs, r.NewID(), builtIn) })
	}
}

func (c *compiler) send(o Operation) {
	port, ok := lookUp(c.Services, o.Service)
	if !ok {
		c.refuse("name a send port for %s under services", o.Service)
		return
	}
	c.check(c.CheckPort(port))
	for _, name := range names(wdl.At(o.Inputs, "message")) {
		if !strings.Contains(" contentdata contenttype sessionid messageid label properties userproperties ", " "+strings.ToLower(name)+" ") {
			c.refuse("a message's %s is not supported", name)
		}
	}
	c.do(o.Inputs, func(r run, inputs any) (_ any, err error) {
		given := wdl.At(inputs, "message")
		body := wdl.At(given, "contentData")
		if isTrue(wdl.At(inputs, "base64")) {
			if body, err = wdl.Apply("base64tobinary", wdl.Text(body)); err != nil {
				return nil, fmt.Errorf("ContentData must be base64: %w", err)
			}
		}
		m := newMessage(r.Thread, body, wdl.TextAt(given, "contentType"))
		for property, member := range map[string]string{SessionProperty: "sessionId", IDProperty: "messageId", LabelProperty: "label"} {
			if text := wdl.TextAt(given, member); text != "" {
				m.Set(property, message.TextValue(text))
			}
		}
		own := OwnProperties(given)
		for _, name := range names(own) {
			m.Set(OwnPrefix+name, message.TextValue(wdl.TextAt(own, name)))
		}
		r.Send(workflow.ToPort, port, m)
		return map[string]any{"statusCode": 200}, nil
	})
}

// OwnProperties returns the custom properties of a message for a queue.
func OwnProperties(message any) any {
	if own := wdl.At(message, "userProperties"); own != nil {
		return own
	}
	return wdl.At(message, "properties")
}

// pathOfID reads the id of a file, which is its path, escaped twice, or that in base64.
func pathOfID(id string) string {
	unescape := func(text string) string {
		plain, err := url.PathUnescape(text)
		if err != nil {
			return text
		}
		return plain
	}
	id = unescape(unescape(id))
	if decoded, err := base64.StdEncoding.DecodeString(id); err == nil && strings.HasPrefix(unescape(string(decoded)), "/") {
		return unescape(string(decoded))
	}
	return id
}

func fileOperation(s *storage, kind string, inputs any, key string, builtIn bool) (job, error) {
	name := path.Join("/", pathOfID(wdl.TextAt(inputs, "id")), wdl.TextAt(inputs, "containerName"), wdl.TextAt(inputs, "blobName"))
	file, err := s.file(pathOfID(wdl.TextAt(inputs, "id")), wdl.TextAt(inputs, "containerName"), wdl.TextAt(inputs, "blobName"))
	return func(ctx context.Context) (any, error) {
		switch kind {
		case Remove:
			return withBody(nil), file.Delete(ctx)
		case Write:
			data, _ := wdl.Bytes(wdl.At(inputs, "content"))
			about := map[string]any{"Id": base64.StdEncoding.EncodeToString([]byte(url.PathEscape(name))), "Name": path.Base(name), "Path": name, "Size": len(data)}
			return withBody(about), file.Write(ctx, data, isTrue(wdl.At(inputs, "overrideIfExists")), key)
		}
		var body any
		err := file.Read(ctx, func(content io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(content, maxAnswer+1))
			if len(data) > maxAnswer {
				return fmt.Errorf("it has more than %d bytes", maxAnswer)
			} else if err == nil {
				body, err = wdl.FromBytes(data, mime.TypeByExtension(path.Ext(name)))
			}
			return err
		})
		if builtIn {
			body = map[string]any{"content": body}
		}
		return withBody(body), err
	}, err
}
