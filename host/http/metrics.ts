import type { ExpectationStatus } from '../../plugin/target.js';
import type { BrokerStatus, DatabaseStatus, EntryStatus, Flow, HostStatus, JobStatus } from '../status/types.js';

export type Labels = Readonly<Record<string, string>>;

/** No value means no series. */
type Value = number | boolean | undefined;

/** A name that ends in `_total` is a counter, and any other is a gauge. */
export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly labelNames: readonly string[];
  samples(status: HostStatus): (readonly [Labels, Value])[];
}

type Measure<Item> = readonly [name: string, help: string, read: (item: Item) => Value];

function family<Item>(
  prefix: string,
  items: (status: HostStatus) => readonly Item[],
  labels: Readonly<Record<string, (item: Item) => string>>,
  measures: readonly Measure<Item>[],
): Metric[] {
  const labelsOf = (item: Item) => Object.fromEntries(Object.entries(labels).map(([key, read]) => [key, read(item)]));
  return measures.map(([name, help, read]) => ({
    name: `${prefix}_${name}`,
    help,
    labelNames: Object.keys(labels),
    samples: (status) => items(status).map((item) => [labelsOf(item), read(item)]),
  }));
}

const unixSeconds = (time: string | undefined) => (time ? Date.parse(time) / 1000 : 0);

const HOST: Measure<HostStatus>[] = [
  ['ready', '1 when /readyz answers 200', (host) => host.ready],
  ['healthy', '1 when /healthz answers 200', (host) => host.healthy],
  ['host_errors', 'Errors of the state folder, config folder and connections file', (host) => host.errors.length],
  ['last_gap_timestamp_seconds', 'Unix time of the latest gap, or 0', (host) => unixSeconds(host.gaps[0]?.at)],
];

const PROCESS: Measure<HostStatus>[] = [
  ['start_time_seconds', 'Unix time at which the process started', () => Math.round(performance.timeOrigin / 1000)],
  ['resident_memory_bytes', 'Memory that the process holds', () => process.memoryUsage.rss()],
  ['cpu_seconds_total', 'Processor time used', () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6],
];

const DATABASE: Measure<DatabaseStatus>[] = [
  ['up', '1 when it is capturing, idle or on standby', ({ state }) => ['capturing', 'idle', 'standby'].includes(state)],
  ['warnings', 'Faults of single tables, and risks such as a log without a bound', (db) => db.warnings.length],
  ['changes_total', 'Changes stored in the journal', (db) => db.captured],
  ['journal_bytes', 'Size of the journal', (db) => db.journalBytes],
  ['journal_max_bytes', 'Size at which the journal is full', (db) => db.journalMaxBytes],
  ['held_log_bytes', 'Log that the slot holds back (PostgreSQL)', (db) => db.heldLogBytes],
  ['held_changes', 'Changes that wait in the database file (SQLite)', (db) => db.heldChanges],
  ['log_expires_in_seconds', 'Time until unread log may be purged (MySQL)', (db) => db.logExpiresInSeconds],
  ['leading', '1 when this host leads it (failover group)', (db) => db.isLeader],
  ['held_back_changes', 'Changes that a new leader would read again (failover group)', (db) => db.heldBack?.changes],
  ['held_back_seconds', 'Age of the oldest of those (failover group)', (db) => db.heldBack?.seconds],
];

const FLOW: Measure<Flow>[] = [
  ['messages_total', 'Messages that the broker has taken', (flow) => flow.delivered],
  ['backlog_changes', 'Changes in the journal that it has yet to get past', (flow) => flow.backlog],
  ['lag_seconds', 'Age of the oldest change in its backlog, or 0', (flow) => flow.lagSeconds],
];

const BROKER: Measure<BrokerStatus>[] = [
  ['up', '1 when it is connected', ({ state }) => state === 'connected'],
  ['in_flight_messages', 'Messages sent and not yet acknowledged', (broker) => broker.inFlight],
  ...FLOW,
  ['warnings', 'Warnings, such as of messages that it has dropped', (broker) => broker.warnings.length],
  [
    'connected_subscribers',
    'Subscribers that are connected (embedded)',
    ({ subscribers }) => subscribers?.filter(({ connected }) => connected).length,
  ],
  [
    'absent_subscribers',
    'Subscribers that are away and have a session (embedded)',
    ({ subscribers }) => subscribers?.filter(({ connected }) => !connected).length,
  ],
  [
    'max_subscriber_backlog_messages',
    'Backlog of the subscriber that is furthest behind (embedded)',
    ({ subscribers }) => subscribers?.reduce((max, { backlog }) => Math.max(max, backlog), 0),
  ],
];

const ENTRY: Measure<EntryStatus & { readonly file: string }>[] = [
  ['up', '1 unless it is retrying or stopped', ({ state }) => state === 'running'],
  ...FLOW,
  ['existing_rows_read', 'Existing rows read, until all are delivered', (entry) => entry.existingRows?.read],
  ['existing_rows_estimated', 'Existing rows expected, if that is known', (entry) => entry.existingRows?.estimated],
];

const JOB: Measure<JobStatus>[] = [
  [
    'up',
    '1 unless it is retrying, has failed, or its file has no version that could run',
    ({ state }) => !JOB_FAULTS.includes(state),
  ],
  ['errors', "Errors of its run, and of its file's present contents", (job) => job.errors.length],
  ['read_records_total', 'Records read and committed', (job) => job.read],
  ['loaded_records_total', 'Records written to the target', (job) => job.loaded],
  ['filtered_records_total', 'Records that a filter or a condition kept out', (job) => job.filtered],
  ['rejected_records_total', 'Records written to the table of rejects', (job) => job.rejected],
  ['backlog_messages', 'Messages or changes not yet committed, if the input can tell', (job) => job.backlog],
  ['backlog_files', 'Files that it has found and not yet loaded, if it reads files', (job) => job.filesLeft],
  ['last_commit_timestamp_seconds', 'Unix time of its latest commit, or 0', (job) => unixSeconds(job.lastCommitAt)],
];

const EXPECTATION: Measure<ExpectationStatus>[] = [
  ['violations_total', 'Rows that have violated it, as the target counts them', (it) => it.triggeredTotal],
  ['violations_today', 'Those of the present day in UTC', (it) => it.triggeredToday],
];

const JOB_FAULTS: readonly JobStatus['state'][] = ['retrying', 'failed', 'rejected'];
const JOB_STATES: readonly JobStatus['state'][] = [
  'starting',
  'running',
  'paused',
  'stopped',
  'finished',
  ...JOB_FAULTS,
];
const FILE_STATES = ['checking', 'applied', 'waiting', 'rejected'];

export const METRICS: readonly Metric[] = [
  ...family('dbnotify', (host) => [host], {}, HOST),
  {
    name: 'dbnotify_files',
    help: 'Table files that are checking, applied, waiting or rejected',
    labelNames: ['state'],
    samples: ({ files }) =>
      FILE_STATES.map((state) => [{ state }, files.filter((file) => file.state === state).length]),
  },
  ...family('dbnotify_database', (host) => host.databases, { database: ({ name }) => name }, DATABASE),
  ...family('dbnotify_broker', (host) => host.brokers, { broker: ({ name }) => name }, BROKER),
  ...family(
    'dbnotify_entry',
    (host) => host.files.flatMap((file) => file.entries.map((entry) => ({ ...entry, file: file.name }))),
    { id: ({ id }) => String(id), file: ({ file }) => file, topic: ({ topic }) => topic, broker: (it) => it.broker },
    ENTRY,
  ),
  {
    name: 'dbnotify_jobs',
    help: 'Jobs in each state',
    labelNames: ['state'],
    samples: ({ jobs }) => JOB_STATES.map((state) => [{ state }, jobs.filter((job) => job.state === state).length]),
  },
  // Prometheus keeps the label `job` for the scrape's own name.
  ...family('dbnotify_job', (host) => host.jobs, { name: ({ name }) => name }, JOB),
  ...family<ExpectationStatus & { readonly job: string }>(
    'dbnotify_job_expectation',
    (host) => host.jobs.flatMap((job) => (job.expectations ?? []).map((each) => ({ ...each, job: job.name }))),
    { name: ({ job }) => job, expectation: ({ name }) => name },
    EXPECTATION,
  ),
  ...family('process', (host) => [host], {}, PROCESS),
];
