package machine

// Steps counts all work so far, of operations and of views: one for each operation, message, run,
// lease, queue, filter, key and segment that was handled, and more for a file. Most take well under
// a microsecond. It depends on what was in memory, so apply must not go by it.
func (m *Machine) Steps() int64 {
	steps := m.steps + m.state.Steps() + m.queueStore.Steps()
	if m.logs != nil {
		steps += m.logs.Steps()
	}
	return steps
}

func (m *Machine) count(steps int) { m.steps += int64(steps) }

// cheapPerStep is how many items make a step, if each is only copied or compared.
const cheapPerStep = 8
