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
        records.push(...batch.records.map(({ key, value }) => ({ key: key?.toString(), text: value.toString() })));
        fetchOffset = batch.firstOffset + BigInt(batch.lastOffsetDelta + 1);
      }
      if (fetchOffset >= highWatermark) return records;
    }
  }

  /** All of a topic, as a list of `{key, text}` for each partition. */
  async function read(topic) {
    const { partitions } = await waitUntil(() => describe(topic), `the topic ${topic}`);
    const isLoading = (error) => (error instanceof kafka.ResponseError ? undefined : Promise.reject(error));
    const readAll = () => Promise.all(partitions.map((_, index) => readPartition(topic, index))).catch(isLoading);
    return waitUntil(readAll, `the partitions of ${topic}`);
  }

  const denial = (topic, username) => ({
    resourceType: kafka.ResourceTypes.TOPIC,
    resourceName: topic,
    resourcePatternType: kafka.ResourcePatternTypes.LITERAL,
    principal: `User:${username}`,
    host: '*',
    operation: kafka.AclOperations.WRITE,
    permissionType: kafka.AclPermissionTypes.DENY,
  });
  const hasRule = async (rule) => (await call(kafka.describeAclsV3, rule)).resources.length > 0;

  return {
    read,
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
    /** Keeps a user from writing to a topic, and resolves to a function that allows it again. */
    async forbid(topic, username) {
      const rule = denial(topic, username);
      await call(kafka.createAclsV3, [rule]);
      await waitUntil(() => hasRule(rule), 'the rule to apply');
      return () => call(kafka.deleteAclsV3, [rule]);
    },
    close: () => connection.close(),
  };
}
