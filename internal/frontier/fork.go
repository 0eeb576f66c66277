package frontier

// Fork returns a copy on which to try out the taking of records, without changing the merge.
func (m *Merge) Fork() *Merge {
	fork := *m
	fork.Inputs = make([]*Input, len(m.Inputs))
	for i, in := range m.Inputs {
		fork.Inputs[i] = new(*in)
	}
	return &fork
}
