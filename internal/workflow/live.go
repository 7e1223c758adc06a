package workflow

// Live is a value of a front end's own making, which may still change while its instance is in memory.
// It is stored as what Plain gives at that time, and that is what a variable holds once the instance is loaded again.
type Live interface{ Plain() any }

// Share sets a variable that all threads of the instance see. The value must be Storable, or Live.
func (t *Thread) Share(name string, value any) { t.instance.Threads[0].Declare(name, value) }

// Log adds a line to the history, besides that of the current step.
func (t *Thread) Log(label, text string) {
	effects := t.instance.effects
	effects.History = append(effects.History, Record{Instance: t.instance.ID, Label: label, Output: text})
}
