package repair

import (
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// reconcileExchanges removes the exchanges that have lost their namespace, and the bindings that have lost an end.
func (r reconciler) reconcileExchanges() {
	exchanges, queues := map[fullName]bool{}, map[fullName]bool{}
	for _, q := range r.queues {
		queues[fullName{q.Namespace, q.Name}] = true
	}
	for key := range r.scan(state.Exchanges) {
		name, _, _ := state.CutText(key[1+8:])
		namespace := machine.NamespaceID(table.KeyNumber(key))
		if _, ok := r.namespaces[namespace]; ok {
			exchanges[fullName{namespace, name}] = true
		} else {
			r.misfit("the namespace of exchange %q is missing, and a repair removes the exchange", name)
			r.state.Delete(key)
		}
	}
	for key, value := range r.scan(state.Bindings) {
		var b machine.Binding
		r.records().Decode(key, value, b.Code)
		namespace := machine.NamespaceID(table.KeyNumber(key))
		_, inNamespace := r.namespaces[namespace]
		exists := func(name string) bool { return machine.IsBuiltInExchange(name) || exchanges[fullName{namespace, name}] }
		if !inNamespace || !exists(b.Source) || (!queues[fullName{namespace, b.Queue}] && !exists(b.Exchange)) {
			r.misfit("an end of the binding from exchange %q to %q is missing, and a repair removes the binding", b.Source, b.Queue+b.Exchange)
			r.state.Delete(key)
		}
	}
}
