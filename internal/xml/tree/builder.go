package tree

// Small documents are cut from shared blocks, so that a batch of them costs a few allocations.
const (
	blockNodes = 2048
	blockText  = 16 << 10
	blockNames = 1024
)

// Builder makes one document after another. Its zero value is ready, and it copies all text given to it.
// It checks nothing: callers pass only characters that XML allows, and attributes before content.
type Builder struct {
	nodes []node
	text  []byte
	open  Node
	// names only grows, so that finished documents can share it. It may list a name twice.
	names  []*Name
	recent [256]uint32 // where names are likely to be, by their serial numbers
	// The sizes of the last document, by which a large successor is allocated in one go.
	lastNodes, lastText int
	made                int // documents so far
}

// Begin starts a document, dropping any that was not finished.
func (b *Builder) Begin() {
	if b.nodes == nil {
		b.nodes = make([]node, 0, min(b.lastNodes+b.lastNodes/8, 32*blockNodes))
	}
	if b.text == nil {
		b.text = make([]byte, 0, min(b.lastText+b.lastText/8, 32*blockText))
	}
	if b.names == nil || len(b.names) > blockNames {
		b.names = append(make([]*Name, 0, 32), noName)
	}
	b.nodes = append(b.nodes[:0], node{label: uint32(Document), parent: None, from: 1})
	b.text = b.text[:0]
	b.open = Root
}

// Start opens an element.
func (b *Builder) Start(name *Name) {
	n := len(b.nodes)
	b.push(Element, name, n+1, 0)
	b.open = Node(n)
}

func (b *Builder) label(kind Kind, name *Name) uint32 {
	number := b.recent[name.serial]
	if int(number) >= len(b.names) || b.names[number] != name {
		number, b.names = uint32(len(b.names)), append(b.names, name)
		b.recent[name.serial] = number
	}
	return number<<kindBits | uint32(kind)
}

func (b *Builder) nameOf(at *node) *Name { return b.names[at.label>>kindBits] }

func (b *Builder) push(kind Kind, name *Name, from, to int) {
	b.nodes = append(b.nodes, node{b.label(kind, name), b.open, uint32(from), uint32(to)})
}

// End closes the innermost open element.
func (b *Builder) End() {
	at := &b.nodes[b.open]
	at.to = uint32(len(b.nodes))
	b.open = at.parent
}

// Declare adds a namespace declaration to the element just opened. The local name of prefix is the prefix.
func (b *Builder) Declare(prefix *Name, space string) {
	b.add(Namespace, prefix, space)
	b.nodes[b.open].from++
}

// Attribute adds an attribute to the element just opened, replacing any of that name.
func (b *Builder) Attribute(name *Name, value string) {
	b.add(Attribute, name, value)
	last := len(b.nodes) - 1
	for i := int(b.open) + 1; i < last; i++ {
		if b.nameOf(&b.nodes[i]).Key == name.Key && b.nodes[i].kind() == Attribute {
			b.nodes[i], b.nodes = b.nodes[last], b.nodes[:last]
			return
		}
	}
	b.nodes[b.open].from++
}

// Text adds text, joining it to any just before it.
func (b *Builder) Text(value string) {
	if last := &b.nodes[len(b.nodes)-1]; last.kind() == Text && last.parent == b.open {
		b.text = append(b.text, value...)
		last.to = uint32(len(b.text))
	} else if value != "" {
		from := len(b.text)
		b.text = append(b.text, value...)
		b.nodes = append(b.nodes, node{uint32(Text), b.open, uint32(from), uint32(len(b.text))})
	}
}

// Leaf adds an element that holds only text.
func (b *Builder) Leaf(name *Name, value string) {
	n, from := len(b.nodes), len(b.text)
	if value == "" {
		b.push(Element, name, n+1, n+1)
		return
	}
	b.text = append(b.text, value...)
	b.nodes = append(b.nodes,
		node{b.label(Element, name), b.open, uint32(n + 1), uint32(n + 2)},
		node{uint32(Text), Node(n), uint32(from), uint32(len(b.text))})
}

// Comment adds a comment.
func (b *Builder) Comment(value string) { b.add(Comment, noName, value) }

// Instruction adds a processing instruction.
func (b *Builder) Instruction(target *Name, value string) { b.add(Instruction, target, value) }

func (b *Builder) add(kind Kind, name *Name, value string) {
	from := len(b.text)
	b.text = append(b.text, value...)
	b.push(kind, name, from, len(b.text))
}

// Copy adds n and all that it contains. An element brings the declarations that it inherits.
func (b *Builder) Copy(d *Doc, n Node) { d.Replay(n, b) }

// Finish returns the document, which the builder never touches again.
func (b *Builder) Finish() *Doc {
	b.nodes[Root].to = uint32(len(b.nodes))
	b.lastNodes, b.lastText = len(b.nodes), len(b.text)
	doc := &Doc{names: b.names}
	doc.nodes, b.nodes = cut(b.nodes, blockNodes, b.made)
	doc.text, b.text = cut(b.text, blockText, b.made)
	b.made++
	return doc
}

// cut parts what is used from the room behind it, which it renews if another such document would not fit.
// Blocks start small, since many builders make only a document or two.
func cut[T any](all []T, block, made int) (used, room []T) {
	size := len(all)
	switch {
	case size > block/4 || made == 0:
		room = nil
	case cap(all) < 3*size:
		room = make([]T, 0, min(block, 4*size*min(made, block)))
	default:
		room = all[size:]
	}
	return all[:size:size], room
}
