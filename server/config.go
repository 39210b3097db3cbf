package server

import (
	"log/slog"
	"net"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

// What a [Config] has unless it says otherwise.
const (
	DefaultData  = "./data"
	DefaultBind  = "127.0.0.1"
	DefaultHTTP  = DefaultBind + ":" + httpPort
	DefaultRESP  = DefaultBind + ":" + respPort
	DefaultMQTT  = DefaultBind + ":" + mqttPort
	DefaultKafka = DefaultBind + ":" + kafkaPort
	DefaultAMQP  = DefaultBind + ":" + amqpPort

	httpPort  = "8080"
	respPort  = "9001"
	mqttPort  = "1883"
	kafkaPort = "9092"
	amqpPort  = "5672"
)

// Off is the address that shuts a door.
const Off = "off"

// Config says what to run. Its zero value keeps data in ./data, syncs every
// change, and serves this machine alone.
type Config struct {
	// Data is the data folder. With Memory nothing is written, and Data must
	// be empty.
	Data   string
	Memory bool
	// Sync, unless 0, acknowledges a change once it is written, and syncs this
	// often: a power cut may then lose what was acknowledged in that time.
	Sync time.Duration
	// MinFree is the free disk space below which publishes are refused, so
	// that consumers can still finish their work (256 MiB). It may be [api.None].
	MinFree int64

	// HTTP, RESP, MQTT and Kafka are the doors' addresses: "host:port", a port, or [Off].
	// Leave them empty for the default ports on Bind.
	HTTP, RESP, MQTT, Kafka string
	// AMQP is one too. Left empty, that door is at [DefaultAMQP] whatever Bind is, and stays shut if the port is taken.
	AMQP string
	// Bind is the host of each door whose address names none. Without it, a
	// bare port is on 127.0.0.1, and ":port" is on every interface.
	Bind string
	// These take the place of the addresses. The server closes them, also if
	// it fails to start.
	HTTPListener, RESPListener, MQTTListener, KafkaListener, AMQPListener net.Listener
	// KafkaAdvertise is where Kafka's clients are told to connect: "host:port", a
	// host or ":port". For what it leaves out, each is told the address that it has reached.
	KafkaAdvertise string
	// KafkaAutoCreate is "on", the default, or [Off]. While it is on, a Kafka client that
	// may create a topic does so by using it.
	KafkaAutoCreate string
	// CORSOrigins are the web pages that may use the HTTP door, such as
	// "https://app.example.com", or "*" for all.
	CORSOrigins []string
	// MQTTMaxKeepAlive, unless 0, caps the keep-alive of MQTT 5 clients.
	MQTTMaxKeepAlive time.Duration

	Auth Auth
	// Roles, Users, Topics and Queues are declared. The broker remembers them, and a
	// start applies what has changed in them since the last: a user or a role that is no
	// longer listed is deleted. What was changed by other means is left alone. If all
	// four are nil, and the config is not a file's, nothing changes.
	//
	// Each user's role must be among these, or be [api.AdminRole].
	Roles map[string]api.RoleConfig
	Users []api.UserConfig
	// AdminPassword, unless empty, makes an admin named "admin", in place of any in Users.
	// It is applied when it is new, and when the broker has no admin.
	AdminPassword string
	// JWT, unless zero, lets an issuer's tokens log in. Every client must then log in, as with [AuthRequired].
	JWT JWT
	// Audit says how much of the audit trail is kept.
	Audit api.AuditConfig
	// TLS may allow logins that no TLS protects.
	TLS TLS
	// TLSCert and TLSKey are PEM files that put TLS on every door. With
	// TLSClientCA, a client may log in by a certificate from one of those
	// authorities, as the user that it names. All are read again when they change.
	TLSCert, TLSKey, TLSClientCA string

	// Node, unless empty, makes this a node of a cluster, with that id. Raft is where it
	// listens to the other nodes, by default at its own address among the Peers, unless
	// it is given a RaftListener.
	Node, Raft   string
	RaftListener net.Listener
	// Peers are where nodes reach each other, by id. To form a cluster, each lists
	// all. A node that is added later lists some members.
	Peers map[string]string
	// Zone names where the node stands, such as its rack. A shard's replicas go to different zones where they can.
	Zone string
	// MoveRate bounds the bytes a second that the node sends to move replicas (64 MiB).
	MoveRate int64
	// RaftCert and RaftKey are the PEM files of a certificate that names the node's id,
	// and RaftCA that of the authority of all nodes. Beyond loopback they are required.
	RaftCert, RaftKey, RaftCA string

	// DedupWindow is how long a dedup id is remembered (2m).
	DedupWindow time.Duration
	Limits      api.Limits
	// TopicDefaults and QueueDefaults fill in the settings that a new topic
	// or queue leaves out.
	TopicDefaults   api.TopicConfig
	QueueDefaults   api.QueueConfig
	SessionDefaults SessionDefaults
	// Topics and Queues are declared, like Roles. One that is no longer listed is kept.
	Topics []Topic
	Queues []Queue
	// Schedules are declared too. One that is no longer listed is deleted.
	Schedules []Schedule
	// So are Exchanges. One that is no longer listed is kept, but the bindings that were listed are removed.
	Exchanges []Exchange
	// So are Namespaces and Schemas, of which none is ever deleted.
	Namespaces []api.NamespaceDefinition
	Schemas    []api.SchemaDefinition
	// ConfirmDiscard names the changes to topics and queues that may discard messages. Any other such
	// change stops the start, with an error that gives its name.
	ConfirmDiscard []string

	// Logger gets what an operator should know. Without it, nothing is logged.
	Logger *slog.Logger

	// issuer is made from JWT.
	issuer auth.Issuer
	// needsUsers, unless empty, is why the data folder must already hold some.
	needsUsers string
	// unsafeLogins, unless nil, is why the broker must have no users.
	unsafeLogins error
	fromFile     bool
	// emptyFile is set if that has no document, which a start takes and a reload does not.
	emptyFile bool
	// unexpanded has the file's passwords that are written with a variable, by user.
	unexpanded map[string]string
	// userLines has the line of each of the file's users.
	userLines map[string]int
	// meters count for the open doors.
	meters []*metrics.Door
	// adjust lets tests give the broker a disk that fails.
	adjust func(*broker.Options)
}

// SessionDefaults are the settings of MQTT's sessions and shared subscriptions.
type SessionDefaults struct {
	// Expiry, unless zero, is the longest that one outlives its last connection.
	Expiry time.Duration
	// MaxMessages (none) and Overflow (reject) are as for any queue.
	MaxMessages int64
	Overflow    api.Overflow
}

// Topic is a declared topic.
type Topic struct {
	// Namespace may be empty, for the default one.
	Namespace, Name string
	Config          api.TopicConfig

	line int // of the file, if it is from one
}

// Queue is a declared queue.
type Queue struct {
	// Namespace may be empty, for the default one.
	Namespace, Name string
	Config          api.QueueConfig
	// AMQP, unless nil, is how AMQP clients must declare it.
	AMQP *api.AMQPDeclaration

	line int // of the file, if it is from one
}

// Exchange is a declared exchange, with the bindings from it. A built-in one needs no Config.
type Exchange struct {
	// Namespace may be empty, for the default one.
	Namespace, Name string
	Config          api.ExchangeConfig
	Bindings        []api.Binding

	line int // of the file, if it is from one
}

// Schedule is a declared schedule.
type Schedule struct {
	// Namespace may be empty, for the default one.
	Namespace, Name string
	Config          api.ScheduleConfig

	line int // of the file, if it is from one
}
