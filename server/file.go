package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// LoadConfig reads a YAML configuration file, and expands ${NAME} and ~ in it.
// What the file leaves out stays zero. An error names the file and the line, and suggests a remedy.
func LoadConfig(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the configuration: %w", err)
	}
	var f numberedFile
	err = decodeYAML(data, &f)
	isEmpty := errors.Is(err, errEmptyFile)
	if err != nil && !isEmpty {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	config, err := f.config()
	config.fromFile, config.emptyFile, config.unexpanded = true, isEmpty, unexpandedPasswords(data)
	return config, err
}

// file is the shape of the configuration file. Its tags say json because the
// settings in it are those of the HTTP door.
type file struct {
	Data             dataPath          `json:"data"`
	Memory           bool              `json:"memory"`
	Sync             syncInterval      `json:"sync"`
	MinFree          minFree           `json:"min_free"`
	Bind             string            `json:"bind"`
	HTTP             string            `json:"http"`
	RESP             string            `json:"resp"`
	MQTT             string            `json:"mqtt"`
	MQTTMaxKeepAlive jsonform.Duration `json:"mqtt_max_keep_alive"`
	Kafka            string            `json:"kafka"`
	KafkaAdvertise   string            `json:"kafka_advertise"`
	KafkaAutoCreate  string            `json:"kafka_auto_create"`
	AMQP             string            `json:"amqp"`
	CORSOrigins      []string          `json:"cors_origins"`
	Auth             Auth              `json:"auth"`
	JWT              fileJWT           `json:"jwt"`
	Audit            fileAudit         `json:"audit"`
	TLS              TLS               `json:"tls"`
	TLSCert          filePath          `json:"tls_cert"`
	TLSKey           filePath          `json:"tls_key"`
	TLSClientCA      filePath          `json:"tls_client_ca"`
	Node             string            `json:"node"`
	Raft             string            `json:"raft"`
	Peers            filePeers         `json:"peers"`
	Zone             string            `json:"zone"`
	MoveRate         jsonform.Size     `json:"move_rate"`
	RaftCert         filePath          `json:"raft_cert"`
	RaftKey          filePath          `json:"raft_key"`
	RaftCA           filePath          `json:"raft_ca"`
	Owner            string            `json:"owner" doc:"For fanlog apply: the name under which the broker remembers what this file has made."`
	Namespaces       fileNamespaces    `json:"namespaces"`
	Roles            fileRoles         `json:"roles"`
	Users            fileUsers         `json:"users"`
	DedupWindow      jsonform.Duration `json:"dedup_window"`
	Limits           fileLimits        `json:"limits"`
	Defaults         fileDefaults      `json:"defaults"`
	Topics           fileTopics        `json:"topics"`
	Queues           fileQueues        `json:"queues"`
	Schedules        fileSchedules     `json:"schedules"`
	Exchanges        fileExchanges     `json:"exchanges"`
	Schemas          fileSchemas       `json:"schemas"`
}

// numberedFile also keeps the lines of the users.
type numberedFile struct {
	file
	Users numberedUsers `json:"users"`
}

func (f numberedFile) config() (Config, error) {
	config, err := f.file.config()
	if f.Users != nil {
		config.userLines = map[string]int{}
	}
	for _, user := range f.Users {
		config.Users, config.userLines[user.Name] = append(config.Users, user.UserConfig), user.Line
	}
	return config, err
}

// config copies each key to the field of the same name.
func (f file) config() (Config, error) {
	config, err := jsonform.API[Config](f)
	config.TopicDefaults, config.QueueDefaults = api.TopicConfig(f.Defaults.Topic), api.QueueConfig(f.Defaults.Queue)
	config.SessionDefaults = f.Defaults.Session.config()
	return config, err
}

type syncInterval time.Duration

func (s *syncInterval) UnmarshalText(text []byte) error {
	interval, err := jsonform.ParseSync(string(text))
	*s = syncInterval(interval)
	return err
}

type minFree int64

func (m *minFree) UnmarshalText(text []byte) error {
	size, err := jsonform.ParseMinFree(string(text))
	*m = minFree(size)
	return err
}

// filePeers is a mapping of ids to addresses, or the flag's text.
type filePeers map[string]string

func (p *filePeers) readNode(node *yaml.Node) (err error) {
	text := node.Value
	for i := 0; i < len(node.Content); i++ {
		text += "," + node.Content[i].Value
		if node.Kind == yaml.MappingNode {
			i++
			text += "=" + node.Content[i].Value
		}
	}
	*p, err = jsonform.ParsePeers(text)
	return atLine(node, err)
}

type fileLimits struct {
	ValueBytes   jsonform.Size `json:"value_bytes"`
	RequestBytes jsonform.Size `json:"request_bytes"`
	TopicBytes   jsonform.Size `json:"topic_bytes"`
	TopicLevels  int           `json:"topic_levels"`
	HeaderBytes  jsonform.Size `json:"header_bytes"`
	Partitions   int           `json:"partitions"`
	Filters      int           `json:"filters"`
	Namespaces   int           `json:"namespaces"`
	NameBytes    jsonform.Size `json:"name_bytes"`

	MemoryBytes   jsonform.Size `json:"memory_bytes"`
	Connections   int           `json:"connections"`
	BufferedBytes jsonform.Size `json:"buffered_bytes"`
}

type fileDefaults struct {
	Topic   topicDefaults   `json:"topic"`
	Queue   queueDefaults   `json:"queue"`
	Session sessionDefaults `json:"session"`
}

type sessionDefaults struct {
	Expiry      jsonform.Duration `json:"expiry"`
	MaxMessages *int64            `json:"max_messages"`
	Overflow    api.Overflow      `json:"overflow"`
}

// config takes a max_messages of 0 for no limit, as a queue's settings do.
func (d sessionDefaults) config() SessionDefaults {
	config := SessionDefaults{Expiry: time.Duration(d.Expiry), Overflow: d.Overflow}
	if d.MaxMessages != nil {
		config.MaxMessages = cmp.Or(*d.MaxMessages, api.None)
	}
	return config
}

type topicDefaults api.TopicConfig

func (d *topicDefaults) readNode(node *yaml.Node) error {
	var settings topicSettings
	if err := decodeNode(node, &settings); err != nil {
		return err
	}
	return atLine(node, settings.Apply((*api.TopicConfig)(d)))
}

type queueDefaults api.QueueConfig

func (d *queueDefaults) readNode(node *yaml.Node) error {
	var settings jsonform.QueueConfig
	if err := decodeNode(node, &settings); err != nil {
		return err
	}
	return atLine(node, settings.Apply((*api.QueueConfig)(d)))
}

// topicSettings lets a file give the retention as {hours, bytes} too.
type topicSettings struct {
	jsonform.TopicConfig
	Retention retention `json:"retention"`
}

func (s topicSettings) Apply(to *api.TopicConfig) error {
	c := s.TopicConfig
	c.Retention = s.Retention.age
	err := cmp.Or(
		merge(&c.RetentionHours, s.Retention.Hours, "retention_hours", "retention.hours"),
		merge(&c.RetentionBytes, s.Retention.Bytes, "retention_bytes", "retention.bytes"))
	if err != nil {
		return err
	}
	return c.Apply(to)
}

func merge[T any](setting **T, alias *T, name, aliasName string) error {
	if *setting != nil && alias != nil {
		return api.ErrInvalid.Withf("both %s and %s are given: keep one", name, aliasName)
	}
	*setting = cmp.Or(*setting, alias)
	return nil
}

// retention is a duration, or {hours, bytes}.
type retention struct {
	age *jsonform.Duration
	retentionLimits
}

type retentionLimits struct {
	Hours *float64       `json:"hours"`
	Bytes *jsonform.Size `json:"bytes"`
}

func (r *retention) readNode(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return decodeNode(node, &r.age)
	}
	return decodeNode(node, &r.retentionLimits)
}
