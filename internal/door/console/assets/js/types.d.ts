// The shapes of the HTTP API that the console reads, as /openapi.json has them. Only the type checker reads this file.

type State = 'scheduled' | 'pending' | 'active' | 'delayed' | 'failed' | 'completed';
type Counts = Record<State | 'blocked' | 'expired' | 'dropped' | 'purged' | 'total_received' | 'total_completed', number> & { dead_lettered?: number; moved?: number };
type Paged<Name extends string, Item> = Record<Name, Item[]> & { next_cursor?: string };

interface Bytes { key?: string; key_base64?: string; value?: string | null; value_base64?: string }
interface Extras { priority?: number; ttl?: string }
interface Message extends Bytes, Extras {
  id?: string; topic: string; timestamp: string; value_size?: number; headers?: Record<string, string> | Bytes[];
  from?: string; user?: string; reply_to?: string; correlation_id?: string; partition?: number; offset?: number; expires_at?: string;
}
interface Standing {
  state: State; attempt: number; priority?: number; blocked?: boolean; error: string; consumer?: string; until?: string; expires_at?: string;
  history: { state: State; at: string; note?: string }[];
}
type QueuedMessage = Message & Standing & { id: string };
interface PublishResult { id?: string; stored: boolean; queues: number; subscribers: number; partition?: number; offset?: number }

interface DeadLetter { queue?: string; topic?: string; exchange?: string; on?: string[] }
interface PushStatus {
  state: 'untried' | 'up' | 'down'; since: string; delivered: number; failed: number;
  answers: { at: string; message: string; status: number; error?: string }[];
}
interface Queue {
  name: string; filters: string[]; match_headers?: Record<string, string[]>; where?: string; kind: string; max_attempts: number; fair_by?: string;
  push?: { url?: string }; push_status?: PushStatus; dead_letter?: DeadLetter;
  paused: boolean; consumers: number; pinned_bytes: number; oldest_pending_age: string; counts: Counts;
}
interface RankedQueue { queue: Queue; received: number; completed: number }
interface RankedGroup { name: string; topics: string[]; members: number; lag: number; missed: number; committed: number }
type Ranking<Name extends string, Item> = Record<Name, Item[]> & { total: number; window?: string };
type Tenant = Record<Exclude<State, 'completed'>, number> & { name: string };
interface ErrorGroups { groups: { name: string; count: number }[]; others: number }

interface Partition { earliest: number; latest: number; messages: number; size_bytes: number }
interface Topic {
  name: string; partitions: number; retention: string; retention_bytes?: number; total_messages: number; total_size_bytes: number;
  partition_offsets: Record<string, Partition>; warning?: string;
}
interface GroupPartition { topic: string; partition: number; committed?: number; next: number; latest: number; lag: number; gap: number; member_id?: string }
interface Group { name: string; generation: number; lag: number; missed: number; members: { member_id: string; client_id: string }[]; partitions: GroupPartition[] }
type Offsets = Record<string, Record<string, number>>;

interface Verdict {
  queue: string; summary: string; held?: Standing; behind?: string; full?: 'reject' | 'drop_oldest' | 'drop_newest';
  inferred: { matches: boolean; reason: string };
}
interface Explanation { message?: Message; log?: string; subscribers: number; refused?: boolean; queues: Verdict[] }

interface Usage { name: string; messages: number; bytes: number }
interface Concern { kind: string; queue?: string; group?: string; schedule?: string; detail: string }
interface ServerStatus { started: string; memory: boolean; log_bytes: number; journal_bytes: number; state_bytes: number; free_bytes: number; connections: number }
interface Quotas { stored_bytes?: number | string; queues?: number; connections?: number; publish_rate?: string }
interface QuotaStatus extends Quotas { used: Record<'stored_bytes' | 'queues' | 'connections' | 'throttled' | 'refused', number> }
interface Status {
  time: string; queues: number; consumers: number; counts: Counts; pinned_bytes: number; attention: Concern[]; concerns: number;
  largest_queues: Usage[]; largest_topics: Usage[]; server?: ServerStatus; quotas?: QuotaStatus; user_quotas?: QuotaStatus;
}
type Figure = 'published' | 'received' | 'completed' | 'backlog' | 'lag';
type Point = Record<Figure, number> & { time: string };

interface Schedule {
  name: string; cron: string; timezone: string; missed: string; message: Partial<Message> & { queue?: string };
  user?: string; paused: boolean; next: string[]; runs: number; last_run?: string; error?: string;
}
interface Exchange { name: string; type: string; alternate?: string; auto_delete?: boolean; internal?: boolean; delayed?: boolean; bindings: number }
interface Binding { queue?: string; exchange?: string; key?: string; arguments?: object }
interface Schema { id: number; subject: string; version: number; schemaType: string; schema: string; references?: { name: string; subject: string; version: number }[] }
interface SchemaConfig { compatibility: string; validate?: boolean }

interface Token { id: string; label?: string; created: string; expires?: string; token?: string }
interface User { name: string; role: string; has_password?: boolean; tokens?: Token[] }
interface Rule { default?: string; except?: string[]; syntax?: string }
interface Role { name: string; admin?: boolean; monitor?: boolean; publish?: Rule; subscribe?: Rule; namespaces?: string[]; quotas?: Quotas }
type Action = 'enter' | 'publish' | 'subscribe' | 'consume' | 'manage_queue' | 'use_group' | 'read_topic' | 'create_topic' | 'manage_topic'
  | 'declare_exchange' | 'publish_exchange' | 'bind_exchange' | 'monitor' | 'administer';
interface AccessReport { results: { allowed: boolean; reason?: string }[]; home: string }
interface AuditEvent { time: string; action: string; user?: string; door?: string; remote?: string; namespace?: string; name?: string; detail?: string; count?: number }
interface Connection { id: string; door: string; remote: string; user?: string; client?: string; tls: boolean; since: string }
interface Member {
  id: string; address: string; role: string; problem?: string; warning?: string; applied: number; lag: number; version: string;
  zone: string; draining: boolean; replicas: number; leaders: number; bytes: number; free_bytes: number;
}
interface Move { shard: number; namespace: string; from: string; to: string; copied_bytes: number; bytes: number }
interface Shard { id: number; namespace: string; leader: string; replicas: string[]; wanted_replicas: number; bytes: number; moves: Move[]; pinned: boolean; problem: string }
interface Cluster { node: string; leader: string; id: string; members: Member[]; shards: Shard[] }
interface Namespace { name: string; shards?: number; replicas?: number; shard_ids: number[] }
interface Setting { path: string; type: 'list' | 'text' | 'word' | 'count' | 'duration' | 'size'; help: string; choices?: string[]; default?: string; off?: string; secret?: boolean }

// What the console's own modules pass between them.

type VNode = import('preact').VNode<object>;
type Child = VNode | string | number | boolean | null | undefined | Child[];
type Client = import('./api.js').Client;
type Query = Record<string, string | number | boolean | string[] | undefined>;
/** What a form holds, by the names of its fields. A box that is ticked is 'on', and else empty. */
type Values = Record<string, string>;
interface Place { section: string; name: string; query: Partial<Values>; namespace: string }
/** A page is given its place, and what the user may do there for some name or other. */
interface Page extends Place { may: (action: Action) => boolean }
interface Column<Row> { title: string; class?: string; sort?: string; cell: (row: Row) => Child }
