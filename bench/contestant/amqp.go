package contestant

import "path/filepath"

// FanlogByAMQP is [Fanlog] through its AMQP door, driven as RabbitMQ is.
var FanlogByAMQP = &Contestant{
	Name:       "fanlog-amqp",
	Durability: Fanlog.Durability,
	Method:     "Default settings, and the same calls of amqp091-go as rabbitmq-quorum, with queues that are declared without arguments.",
	locate:     buildFanlog,
	driver:     amqpDoorDriver{},
}

type amqpDoorDriver struct{ rabbitDriver }

func (amqpDoorDriver) arguments(dir, address string) ([]string, error) {
	return []string{"serve", "--data", filepath.Join(dir, "data"), "--http", "127.0.0.1:0", "--mqtt", "off", "--resp", "off", "--kafka", "off", "--amqp", address}, nil
}

// These are the three with a client that leaves the processors to the server.
var (
	LeanFanlogByAMQP  = withLeanClient(FanlogByAMQP, amqpDoorDriver{rabbitDriver{lean: true}})
	LeanRabbitQuorum  = withLeanClient(RabbitQuorum, rabbitDriver{quorumQueues, true})
	LeanRabbitClassic = withLeanClient(RabbitClassic, rabbitDriver{classicQueues, true})
)

func withLeanClient(c *Contestant, lean driver) *Contestant {
	return &Contestant{
		Name:       c.Name + "-lean",
		Durability: c.Durability,
		Method:     "As " + c.Name + ", with the same frames from a client of the benchmark's own, which writes a batch at once.",
		locate:     c.locate,
		driver:     lean,
	}
}
