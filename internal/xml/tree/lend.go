package tree

import "slices"

// Lend ends the document like Finish, but keeps its memory for the next one: into lasts only until Begin is called again.
func (b *Builder) Lend(into *Doc) {
	b.nodes[Root].to = uint32(len(b.nodes))
	*into = Doc{nodes: b.nodes, text: b.text, names: b.names}
}

// Reserve makes room for so many more nodes and bytes of text, which spares a large document the copies of growing.
func (b *Builder) Reserve(nodes, text int) {
	b.nodes, b.text = slices.Grow(b.nodes, nodes), slices.Grow(b.text, text)
}
