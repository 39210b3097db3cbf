package amqp

// methodID is a class's number, and then the method's within it.
type methodID uint32

const (
	classConnection = 10
	classChannel    = 20
	classExchange   = 40
	classQueue      = 50
	classBasic      = 60
	classConfirm    = 85
	classTx         = 90
)

// The methods. Unless it has a name here, the answer to one has the next number.
const (
	connectionStart        methodID = classConnection<<16 | 10
	connectionTune         methodID = classConnection<<16 | 30
	connectionOpen         methodID = classConnection<<16 | 40
	connectionClose        methodID = classConnection<<16 | 50
	connectionBlocked      methodID = classConnection<<16 | 60
	connectionUnblocked    methodID = classConnection<<16 | 61
	connectionUpdateSecret methodID = classConnection<<16 | 70

	channelOpen  methodID = classChannel<<16 | 10
	channelFlow  methodID = classChannel<<16 | 20
	channelClose methodID = classChannel<<16 | 40

	accessRequest methodID = 30<<16 | 10

	exchangeDeclare  methodID = classExchange<<16 | 10
	exchangeDelete   methodID = classExchange<<16 | 20
	exchangeBind     methodID = classExchange<<16 | 30
	exchangeUnbind   methodID = classExchange<<16 | 40
	exchangeUnbindOK methodID = classExchange<<16 | 51

	queueDeclare methodID = classQueue<<16 | 10
	queueBind    methodID = classQueue<<16 | 20
	queuePurge   methodID = classQueue<<16 | 30
	queueDelete  methodID = classQueue<<16 | 40
	queueUnbind  methodID = classQueue<<16 | 50

	basicQoS          methodID = classBasic<<16 | 10
	basicConsume      methodID = classBasic<<16 | 20
	basicCancel       methodID = classBasic<<16 | 30
	basicPublish      methodID = classBasic<<16 | 40
	basicReturn       methodID = classBasic<<16 | 50
	basicDeliver      methodID = classBasic<<16 | 60
	basicGet          methodID = classBasic<<16 | 70
	basicGetEmpty     methodID = classBasic<<16 | 72
	basicAck          methodID = classBasic<<16 | 80
	basicReject       methodID = classBasic<<16 | 90
	basicRecoverAsync methodID = classBasic<<16 | 100
	basicRecover      methodID = classBasic<<16 | 110
	basicNack         methodID = classBasic<<16 | 120

	confirmSelect methodID = classConfirm<<16 | 10

	txSelect   methodID = classTx<<16 | 10
	txCommit   methodID = classTx<<16 | 20
	txRollback methodID = classTx<<16 | 30
)

func (id methodID) ok() methodID { return id + 1 }

// request is a method of an open channel that runs once all before it have taken effect.
type request interface {
	read(*reader)
	run(*channel) error
}

// newRequest returns nil for a method that is not one.
func newRequest(id methodID) request {
	switch id {
	case channelFlow:
		return new(flowRequest)
	case accessRequest:
		return new(ticketRequest)
	case exchangeDeclare:
		return new(exchangeDeclaration)
	case exchangeDelete:
		return new(exchangeDeletion)
	case exchangeBind, exchangeUnbind, queueBind, queueUnbind:
		return &bindRequest{id: id}
	case queueDeclare:
		return new(queueDeclaration)
	case queuePurge:
		return new(purgeRequest)
	case queueDelete:
		return new(queueDeletion)
	case basicQoS:
		return new(qosRequest)
	case basicConsume:
		return new(consumeRequest)
	case basicCancel:
		return new(cancelRequest)
	case basicGet:
		return new(getRequest)
	case basicRecover, basicRecoverAsync:
		return &recoverRequest{answered: id == basicRecover}
	case confirmSelect:
		return new(confirmRequest)
	case txSelect, txCommit, txRollback:
		return txRequest(id)
	}
	return nil
}
