package xlang

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/workflow/xlang/odx"
)

// unit is an .odx file.
type unit struct {
	*odx.File
	path string
}

// candidates returns the full names that a name may stand for in the file, in the order in which they count.
func (u *unit) candidates(name string) (names []string) {
	for space := u.Module; space != ""; space = space[:max(strings.LastIndexByte(space, '.'), 0)] {
		names = append(names, space+"."+name)
	}
	return append(names, name)
}

func (a *Application) read(file string) (*unit, error) {
	if u := a.units[file]; u != nil {
		return u, nil
	}
	data, err := fs.ReadFile(a.Files, file)
	if err != nil {
		return nil, err
	}
	parsed, err := odx.Parse(data)
	if err != nil {
		return nil, err
	}
	a.units[file] = &unit{parsed, file}
	return a.units[file], nil
}

// declaring returns the nearest file that has something of a name, and the full name.
func (a *Application) declaring(from *unit, name string, has func(u *unit, full string) bool) (*unit, string) {
	for _, full := range from.candidates(name) {
		if has(from, full) {
			return from, full
		}
	}
	for _, file := range a.Files.Orchestrations(from.path) {
		u, err := a.read(file)
		if err != nil {
			continue // whoever needs its types says that they are missing
		}
		for _, full := range from.candidates(name) {
			if has(u, full) {
				return u, full
			}
		}
	}
	return nil, ""
}

// artefact returns the file of a kind that a project compiles to a type, or "".
func (a *Application) artefact(from *unit, name, extension string) string {
	for _, full := range from.candidates(name) {
		if file, _, err := a.Files.Resolve(from.path, full); err == nil && strings.EqualFold(path.Ext(file), extension) {
			return file
		}
	}
	return ""
}

// layout is the type of a message: its parts, the body first.
type layout struct {
	parts []content
	named bool // it is a multi-part type, whose parts the code names
}

// content is the type of a part. With neither roots nor a class it is anything.
type content struct {
	name  string
	roots []*schema.Type
	class *vm.Type // a scalar, or rawType
}

func (p content) promotion(wanted func(*schema.Promotion) bool) *schema.Promotion {
	for _, root := range p.roots {
		if i := slices.IndexFunc(root.Promotions, wanted); i >= 0 {
			return root.Promotions[i]
		}
	}
	return nil
}

func (c *compiler) layoutOf(from *unit, name string) (*layout, error) {
	isMultipart := func(u *unit, full string) bool { return len(u.MessageTypes[full]) > 0 }
	single, err := c.contentOf(from, name)
	if err == nil && !slices.ContainsFunc(from.candidates(name), func(full string) bool { return isMultipart(from, full) }) {
		return &layout{parts: []content{single}}, nil
	}
	u, full := c.declaring(from, name, isMultipart)
	if u == nil {
		return nil, err
	}
	l := &layout{named: true}
	for _, declared := range u.MessageTypes[full] {
		p, err := c.contentOf(u, declared.Type)
		if err != nil {
			return nil, err
		}
		p.name = declared.Name
		l.parts = append(l.parts, p)
	}
	return l, nil
}

func (c *compiler) contentOf(from *unit, name string) (content, error) {
	class := c.csharp.Types.Find(name)
	if _, isScalar := scalarOf(class); isScalar || class == rawType {
		return content{class: class}, nil
	}
	if class == documentType || class == messageType || name == baseTypes+"Any" || strings.HasPrefix(name, "BTS.soap_envelope_") {
		return content{}, nil
	}
	file, root := c.artefact(from, name, ".xsd"), ""
	if dot := strings.LastIndexByte(name, '.'); file == "" && dot > 0 {
		file, root = c.artefact(from, name[:dot], ".xsd"), name[dot+1:]
	}
	if file == "" {
		return content{}, fmt.Errorf("the message type %s is no schema of the application's projects, and a .NET class cannot be one", name)
	}
	loaded, err := c.Schemas.File(file)
	if err != nil {
		return content{}, err
	}
	roots := slices.DeleteFunc(slices.Clone(loaded.Types), func(t *schema.Type) bool {
		if root == "" {
			return loaded.Note.Get("root_reference") != "" && t != loaded.Root
		}
		return root != className(t)
	})
	if len(roots) == 0 {
		return content{}, fmt.Errorf("%s has no root element for the message type %s", file, name)
	}
	return content{roots: roots}, nil
}

var identifier = strings.NewReplacer("-", "_", ".", "_")

// className returns the name of the .NET class that a global element is compiled to.
func className(t *schema.Type) string {
	given := func(note string) string { return t.Element.Info.Find(schema.BizTalk, note).Get("rootTypeName") }
	return cmp.Or(given("recordInfo"), given("fieldInfo"), identifier.Replace(t.Element.Name.Local))
}

// property is a context property.
type property struct {
	name string
	scalar
}

// systemTypes lists the properties of BizTalk's own that are not text.
var systemTypes = map[*vm.Type][]string{
	vm.Bool: strings.Fields(`BTS.AckRequired BTS.LastInterchangeMessage BTS.RouteDirectToTP BTS.IsRequestResponse BTS.IsDynamicSend
		BTS.SuspendAsNonResumable BTS.SuspendMessageOnRoutingFailure FILE.AllowCacheOnWrite FILE.UseTempFileOnWrite FTP.PassiveMode
		WCF.UseSSO WCF.PropagateFaultMessage WCF.EnableTransaction WCF.SuppressMessageBodyForHttpVerbs SMTP.ReadReceipt SMTP.DeliveryReceipt
		SFTP.AccessAnyServerHostKey SFTP.AppendIfExists SMTP.UseSSL HTTP.UseSSO SOAP.UseSSO XMLNORM.AddXMLDeclaration XMLNORM.PreserveBom`),
	vm.Int32: strings.Fields(`BTS.RetryCount BTS.RetryInterval BTS.ActualRetryCount BTS.InterchangeSequenceNumber ErrorReport.FailureCategory
		HTTP.RequestTimeout SOAP.ClientConnectionTimeout SBMessaging.DeliveryCount WCF.MaxReceivedMessageSize SFTP.Port SFTP.PortNumber`),
	vm.UInt32: strings.Fields("FILE.CopyMode SMTP.MessagePartsAttachments SMTP.SMTPAuthenticate"),
}

func (c *compiler) propertyOf(from *unit, name string) (property, error) {
	if prefix, _, dotted := strings.Cut(name, "."); dotted && schema.IsSystemPrefix(prefix) {
		for t, names := range systemTypes {
			if s, _ := scalarOf(t); slices.Contains(names, name) {
				return property{name, s}, nil
			}
		}
		return property{name, plainText}, nil
	}
	files := slices.DeleteFunc(slices.Clone(c.Schemas.Files()), func(f *schema.File) bool { return f.Note.Get("schema_type") != "property" })
	slices.SortStableFunc(files, func(a, b *schema.File) int {
		return project.Distance(from.path, a.Path) - project.Distance(from.path, b.Path)
	})
	for _, full := range from.candidates(name) {
		for _, file := range files {
			space, _, _ := c.Files.TypeName(file.Path)
			for _, t := range file.Types {
				if space+"."+className(t) == full {
					return property{space + "." + t.Element.Name.Local, scalarFor(t.Element.Type.Simple)}, nil
				}
			}
		}
	}
	return property{}, fmt.Errorf("no property schema of the application's projects has %s", name)
}

func (c *compiler) classOf(from *unit, name string) (t *vm.Type, err error) {
	for _, full := range from.candidates(name) {
		if t, err = c.csharp.Type(full); err == nil {
			break
		}
	}
	return t, err
}
