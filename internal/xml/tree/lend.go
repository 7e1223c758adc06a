package tree

// Lend ends the document like Finish, but keeps its memory for the next one: into lasts only until Begin is called again.
func (b *Builder) Lend(into *Doc) {
	b.nodes[Root].to = uint32(len(b.nodes))
	*into = Doc{nodes: b.nodes, text: b.text, names: b.names}
}
