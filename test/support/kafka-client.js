import * as kafka from '@platformatic/kafka';
import { waitUntil } from './wait.js';

/** Manages and reads the topics of a single node, as a user who may do anything. */
export async function connectKafkaClient(port) {
  const connection = new kafka.Connection('tests');
  // A request in progress rejects with it.
  connection.on('error', () => {});
  await connection.connect('127.0.0.1', port);
  const call = ({ api }, ...args) => api.async(connection, ...args);
  const describe = (topic) =>
    call(kafka.metadataV12, [topic], false, false).then(
      ({ topics }) => topics[0],
      () => undefined,
    );

  async function readPartition(topicId, partition) {
    const records = [];
    for (let fetchOffset = 0n; ; ) {
      const wanted = {
        partition,
        fetchOffset,
        currentLeaderEpoch: -1,
        lastFetchedEpoch: -1,
        partitionMaxBytes: 2 ** 24,
      };
      const { responses } = await call(
        kafka.fetchV12,
        0,
        0,
        2 ** 24,
        0,
        0,
        -1,
        [{ topicId, partitions: [wanted] }],
        [],
        '',
      );
      const [{ records: batches = [], highWatermark }] = responses[0].partitions;
      for (const batch of batches) {
        for (const { key, value, headers } of batch.records) {
          const more = headers.length > 0 && { headers: headers.map((header) => header.map(String)) };
          records.push({ key: key?.toString(), text: value?.toString(), ...more });
        }
        fetchOffset = batch.firstOffset + BigInt(batch.lastOffsetDelta + 1);
      }
      if (fetchOffset >= highWatermark) return records;
    }
  }

  /** All of a topic, as a list of `{key, text}` for each partition. A record that has `headers` shows them. */
  async function read(topic) {
    const { partitions } = await waitUntil(() => describe(topic), `the topic ${topic}`);
    const isLoading = (error) => (error instanceof kafka.ResponseError ? undefined : Promise.reject(error));
    const readAll = () => Promise.all(partitions.map((_, index) => readPartition(topic, index))).catch(isLoading);
    return waitUntil(readAll, `the partitions of ${topic}`);
  }

  const denial = (topic, username, operation) => ({
    resourceType: kafka.ResourceTypes.TOPIC,
    resourceName: topic,
    resourcePatternType: kafka.ResourcePatternTypes.LITERAL,
    principal: `User:${username}`,
    host: '*',
    operation: kafka.AclOperations[operation],
    permissionType: kafka.AclPermissionTypes.DENY,
  });
  const hasRule = async (rule) => (await call(kafka.describeAclsV3, rule)).resources.length > 0;

  /** For a request that is refused while a coordinator loads, or while the last transaction ends. */
  function whenReady(api, ...args) {
    const isEarly = (error) => (error instanceof kafka.ResponseError ? undefined : Promise.reject(error));
    return waitUntil(() => call(api, ...args).catch(isEarly), `Kafka to take request ${api.api.key}`);
  }

  /**
   * Writes one record batch to each partition named. A message is `{key, value, partition = 0, timestamp}`, where the
   * key and the value are text, bytes or absent. `options` may have a `compression`.
   */
  function produce(topic, messages, options = {}) {
    const bytes = (data) => (typeof data === 'string' ? Buffer.from(data) : data);
    const records = messages.map(({ key, value, headers = {}, partition = 0, timestamp = Date.now() }) => ({
      topic,
      partition,
      key: bytes(key),
      value: bytes(value),
      headers: new Map(Object.entries(headers).map((header) => header.map(bytes))),
      timestamp: BigInt(timestamp),
    }));
    return call(kafka.produceV9, kafka.ProduceAcks.ALL, 30_000, records, options);
  }

  /** A producer for partition 0. `write` begins a transaction if none is open, and `end(true)` commits it. */
  async function transactionalProducer(topic, transactionalId) {
    await whenReady(kafka.findCoordinatorV4, 1, [transactionalId]);
    const { producerId, producerEpoch } = await whenReady(kafka.initProducerIdV3, transactionalId, 60_000, -1n, -1);
    const producer = { transactionalId, producerId, producerEpoch };
    const sequences = new kafka.NumericMap();
    return {
      async write(messages) {
        await whenReady(kafka.addPartitionsToTxnV3, [{ ...producer, topics: [{ name: topic, partitions: [0] }] }]);
        await produce(topic, messages, { ...producer, sequences });
        sequences.set(`${topic}:0`, sequences.getWithDefault(`${topic}:0`, 0) + messages.length);
      },
      end: (commits) => whenReady(kafka.endTxnV3, transactionalId, producerId, producerEpoch, commits),
    };
  }

  return {
    read,
    produce,
    transactionalProducer,
    /** What a consumer group has committed for a topic, by partition. */
    async groupOffsets(groupId, name) {
      await whenReady(kafka.findCoordinatorV4, 0, [groupId]);
      const { groups } = await whenReady(kafka.offsetFetchV8, [{ groupId, topics: null }], false);
      const partitions = groups[0].topics.find((topic) => topic.name === name)?.partitions ?? [];
      return Object.fromEntries(partitions.map((part) => [part.partitionIndex, Number(part.committedOffset)]));
    },
    /** Drops a partition's records before `offset`, as retention does. */
    deleteRecords: (name, partitionIndex, offset) =>
      call(kafka.deleteRecordsV2, [{ name, partitions: [{ partitionIndex, offset: BigInt(offset) }] }], 30_000),
    /** Makes that node the partition's only replica, and resolves to the node's port once it leads. */
    async movePartition(name, partitionIndex, nodeId) {
      const topics = [{ name, partitions: [{ partitionIndex, replicas: [nodeId] }] }];
      await call(kafka.alterPartitionReassignmentsV0, 30_000, true, topics);
      const isLed = (part) => part.partitionIndex === partitionIndex && part.leaderId === nodeId;
      await waitUntil(async () => (await describe(name))?.partitions.some(isLed), `node ${nodeId} to lead`);
      const { brokers } = await call(kafka.metadataV12, [], false, false);
      return brokers.find((broker) => broker.nodeId === nodeId).port;
    },
    async growTopic(name, count) {
      await call(kafka.createPartitionsV3, [{ name, count, assignments: null }], 30_000, false);
      await waitUntil(async () => (await read(name)).length === count, `${name} to have ${count} partitions`);
    },
    exists: async (topic) => Boolean(await describe(topic)),
    async createTopic(name, { partitions = 3, config = {} } = {}) {
      const configs = Object.entries(config).map(([key, value]) => ({ name: key, value: String(value) }));
      const topic = { name, numPartitions: partitions, replicationFactor: 1, assignments: [], configs };
      await call(kafka.createTopicsV7, [topic], 30_000, false);
      await read(name);
    },
    async deleteTopic(name) {
      await call(kafka.deleteTopicsV6, [{ name }], 30_000);
      await waitUntil(async () => !(await describe(name)), `${name} to go`);
    },
    /** Keeps a user from writing to a topic, or from another operation, and resolves to a function that allows it again. */
    async forbid(topic, username, operation = 'WRITE') {
      const rule = denial(topic, username, operation);
      // On a topic that has any rule, what is not allowed is denied.
      const writing = { ...denial(topic, username, 'WRITE'), permissionType: kafka.AclPermissionTypes.ALLOW };
      await call(kafka.createAclsV3, operation === 'WRITE' ? [rule] : [writing, rule]);
      await waitUntil(() => hasRule(rule), 'the rule to apply');
      return () => call(kafka.deleteAclsV3, [rule]);
    },
    close: () => connection.close(),
  };
}
