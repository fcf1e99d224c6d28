import { formatNumber, layOut, summarise } from './report.js';

const atLeast = (limit) => ({ text: `≥ ${limit}`, holds: (figure) => figure >= limit });
const atMost = (limit) => ({ text: `≤ ${limit}`, holds: (figure) => figure <= limit });
const under = (limit) => ({ text: `< ${limit}`, holds: (figure) => figure < limit });

/** One statistic of a contender's rounds, or NaN if it was not measured. */
export function figureOf(results, caseName, contender, key, statistic = 'median') {
  const samples = results[caseName]?.[contender] ?? [];
  return samples.length > 0 ? summarise(samples.map((sample) => sample[key] ?? Number.NaN))[statistic] : Number.NaN;
}

/** Each target as `[label, figure, rule, digits]`. Ratios are of medians; a ceiling on memory or on a failover applies to the worst round. */
function listTargets(results) {
  const of = (...path) => figureOf(results, ...path);
  const against = (name, peer, key = 'rate') => of(name, 'dbnotify', key) / of(name, peer, key);
  const worstPeak = (name, contender) => of(name, contender, 'peakMegabytes', 'max');
  const latency = (label, key) => [
    [`Latency, ${label} ÷ Debezium`, against('latency', 'debezium', key), under(1)],
    [`Latency, ${label} ÷ plain libraries`, against('latency', 'plain-libraries', key), atMost(2)],
  ];
  const tenfoldMemory = (kind) => [
    [
      `Ten times the ${kind}, memory ratio`,
      1 / against(`tenfold-${kind}`, 'dbnotify-tenfold', 'peakMegabytes'),
      atMost(1.25),
    ],
    [`Ten times the ${kind}, peak MB`, worstPeak(`tenfold-${kind}`, 'dbnotify-tenfold'), under(200), 0],
  ];
  const existingRows = (database, name, backlog) => [
    [
      `Existing rows of ${database}, rate ÷ backlog`,
      of(name, 'dbnotify', 'rate') / of(backlog, 'dbnotify', 'rate'),
      atLeast(1),
    ],
    [`Ten times the rows of ${database}, memory ratio`, against(name, 'dbnotify-tenth', 'peakMegabytes'), atMost(1.25)],
  ];
  return [
    ['Backlog at QoS 1, rate ÷ Debezium', against('backlog-qos1', 'debezium'), atLeast(3)],
    ['Backlog at QoS 1, rate ÷ plain libraries', against('backlog-qos1', 'plain-libraries'), atLeast(2.5)],
    ['Backlog at QoS 1, rate ÷ wal2json pipe', against('backlog-qos1', 'wal2json-pipe'), atLeast(1)],
    ['Backlog at QoS 0, rate ÷ bare drain', against('backlog-qos0', 'bare-drain'), atLeast(0.75)],
    ['Backlog at QoS 2, rate ÷ plain libraries', against('backlog-qos2', 'plain-libraries'), atLeast(1.1)],
    ['Batches of 100 at QoS 2, rate ÷ no batches', 1 / against('batches', 'dbnotify-batches'), atLeast(3)],
    [
      'Batches of 100 at QoS 2, rate ÷ bare drain',
      of('batches', 'dbnotify-batches', 'rate') / of('batches', 'bare-drain', 'rate'),
      atLeast(0.8),
    ],
    ['One-row transactions, rate ÷ plain libraries', against('one-row-transactions', 'plain-libraries'), atLeast(2)],
    ...latency('median', 'medianMs'),
    ...latency('99th percentile', 'p99Ms'),
    ['1,000 entries, rate ÷ one entry', 1 / against('many-entries', 'dbnotify-1000-entries'), atLeast(0.7)],
    ...['flat', 'debezium', 'cloudevents', 'payload'].map((format) => [
      `Format ${format}, rate ÷ default`,
      1 / against('formats', `dbnotify-${format}`),
      atLeast(0.85),
    ]),
    [
      'SQLite backlog, rate ÷ PostgreSQL',
      of('sqlite', 'dbnotify', 'rate') / of('backlog-qos1', 'dbnotify', 'rate'),
      atLeast(0.7),
    ],
    ['Backlog to Kafka, rate ÷ Debezium', against('kafka-backlog', 'debezium'), atLeast(2.5)],
    ['Backlog to Kafka, peak MB', worstPeak('kafka-backlog', 'dbnotify'), under(200), 0],
    ['Ten times the backlog to Kafka, peak MB', worstPeak('kafka-tenfold', 'dbnotify'), under(200), 0],
    ['MySQL backlog, rate ÷ Debezium', against('mysql-backlog', 'debezium'), atLeast(1)],
    ['MySQL backlog, CPU time ÷ Debezium', against('mysql-backlog', 'debezium', 'cpuMicroseconds'), atMost(0.5)],
    ['MySQL backlog, peak MB', worstPeak('mysql-backlog', 'dbnotify'), under(200), 0],
    ['MySQL transaction of two million rows, peak MB', worstPeak('mysql-transaction', 'dbnotify'), under(200), 0],
    ['Backlog at QoS 1, peak MB', worstPeak('backlog-qos1', 'dbnotify'), under(200), 0],
    ['Backlog at QoS 1, memory ÷ Debezium', against('backlog-qos1', 'debezium', 'peakMegabytes'), under(0.5)],
    ['Ten times the backlog, rate ratio', 1 / against('tenfold-backlog', 'dbnotify-tenfold'), atLeast(0.85)],
    ...tenfoldMemory('backlog'),
    ...tenfoldMemory('transaction'),
    ...existingRows('PostgreSQL', 'existing-postgres', 'backlog-qos1'),
    ...existingRows('SQLite', 'existing-sqlite', 'sqlite'),
    ['Large value arrives whole (1 = yes)', of('large-value', 'dbnotify', 'whole', 'min'), atLeast(1), 0],
    ['Failover group, rate ÷ single host', 1 / against('group', 'dbnotify-group'), atLeast(0.9)],
    ["Seconds after a leader's death", of('group', 'dbnotify-group', 'deathSeconds', 'max'), atMost(5)],
    ["Seconds after a leader's freezing", of('group', 'dbnotify-group', 'freezeSeconds', 'max'), atMost(30)],
    ['Idle on PostgreSQL, % of a core', of('idle', 'dbnotify-postgres', 'cpuPercent'), under(1)],
    ['Idle on SQLite, % of a core', of('idle', 'dbnotify-sqlite', 'cpuPercent'), under(1)],
    ['Load from Kafka, rate ÷ psql \\copy', against('load-kafka', 'psql-copy'), atLeast(0.5)],
    ['Load from Kafka, rate ÷ row-by-row inserts', against('load-kafka', 'row-inserts'), atLeast(5)],
    [
      'Kafka JSON with a mapping, rate ÷ psql \\copy',
      of('load-kafka', 'dbnotify-json', 'rate') / of('load-kafka', 'psql-copy', 'rate'),
      atLeast(0.45),
    ],
    [
      'Kafka merge, rate ÷ psql \\copy and MERGE',
      of('load-kafka', 'dbnotify-merge', 'rate') / of('load-kafka', 'psql-merge', 'rate'),
      atLeast(0.8),
    ],
    ['Ten times the load from Kafka, peak MB', worstPeak('load-tenfold-kafka', 'dbnotify'), under(300), 0],
    ['Ten times the JSON from Kafka, peak MB', worstPeak('load-tenfold-kafka', 'dbnotify-json'), under(300), 0],
    ['Hash, expectation and deduplication, rate ÷ plain', against('ingest', 'dbnotify-plain'), atLeast(0.5)],
    ['Five million keys in the window, peak MB', worstPeak('many-keys', 'dbnotify'), under(300), 0],
    ['CSV files, rate ÷ psql \\copy', against('load-files', 'psql-copy'), atLeast(0.6)],
    [
      'JSON Lines files, rate ÷ psql \\copy',
      of('load-files', 'dbnotify-jsonl', 'rate') / of('load-files', 'psql-copy', 'rate'),
      atLeast(0.6),
    ],
    [
      'A CSV file into a new table, rate ÷ psql \\copy',
      of('load-files', 'dbnotify-command', 'rate') / of('load-files', 'psql-copy', 'rate'),
      atLeast(0.6),
    ],
    ['Ten times that file, peak MB', worstPeak('load-tenfold-files', 'dbnotify-command'), under(300), 0],
    ['Ten times the CSV files, peak MB', worstPeak('load-tenfold-files', 'dbnotify'), under(300), 0],
    ['Ten times the JSON Lines files, peak MB', worstPeak('load-tenfold-files', 'dbnotify-jsonl'), under(300), 0],
    ...Object.entries({ Parquet: 'dbnotify', ORC: 'dbnotify-orc' }).flatMap(([format, name]) => [
      [
        `${format} into a new table, rate ÷ psql \\copy`,
        of('load-columnar', name, 'rate') / of('load-columnar', 'psql-copy', 'rate'),
        atLeast(0.4),
      ],
      [`Ten times the ${format}, peak MB`, worstPeak('load-tenfold-columnar', name), under(300), 0],
    ]),
    ['Gzipped objects, rate ÷ psql \\copy', against('load-objects', 'psql-copy'), atLeast(0.5)],
    ['Ten times the objects, peak MB', worstPeak('load-tenfold-objects', 'dbnotify'), under(300), 0],
    ["A mirror's first load, rate ÷ pg_dump | psql", against('mirror-load', 'pg-dump'), atLeast(0.5)],
    ["A mirror's first load, peak MB", worstPeak('mirror-load', 'dbnotify'), under(300), 0],
    ["A mirror's backlog, rate ÷ logical replication", against('mirror-backlog', 'logical-replication'), atLeast(0.7)],
    ["A mirror's backlog, peak MB", worstPeak('mirror-backlog', 'dbnotify'), under(300), 0],
    ['100 subscribers, ten a million behind, peak MB', worstPeak('embedded-crowd', 'dbnotify'), under(300), 0],
    ...['postgres', 'sqlite'].map((type) => [
      `1,000 table files on ${type}, seconds`,
      of('many-tables', `dbnotify-${type}`, 'seconds'),
      under(15),
    ]),
  ];
}

export function formatTargets(results) {
  const targets = listTargets(results);
  const rows = targets
    .filter(([, figure]) => !Number.isNaN(figure))
    .map(([label, figure, { text, holds }, digits = 2]) => [
      label,
      formatNumber(figure, digits),
      text,
      holds(figure) ? 'met' : 'MISSED',
    ]);
  const table = layOut([['Targets', 'figure', 'target', ''], ...rows]);
  return rows.length === targets.length ? table : `${table}\n${targets.length - rows.length} others were not measured.`;
}
