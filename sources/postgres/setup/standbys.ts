import { NotifyError } from '../../../base/notify-error.js';
import { within } from '../../../base/waiting.js';
import { CatalogConnection } from '../../../clients/postgres/catalog-connection.js';
import { explainFailure } from '../../../clients/postgres/explain-failure.js';
import { quoteText } from '../../../clients/postgres/quote.js';
import { parseLsn } from '../position.js';
import type { Database } from './database.js';

/** What a failover slot needs of the standbys, and what they do to capture. For PostgreSQL 17 and later. */

const ANSWER_MS = 3000;

const AWAITED = `SELECT name FROM regexp_split_to_table(lower(current_setting('synchronized_standby_slots', true)), '[\\s,"]+') name
  WHERE name <> ''`;

/** Why the server sends no changes to a failover slot, if a standby is the cause. */
export async function findAbsentStandby({ catalog }: Database): Promise<NotifyError | undefined> {
  const absent = await catalog.query<{ name: string }>(`${AWAITED} AND NOT EXISTS (
    SELECT FROM pg_replication_slots WHERE slot_name = name AND slot_type = 'physical' AND active)`);
  if (absent.length === 0) return undefined;
  return new NotifyError({
    code: 'POSTGRES_STANDBY_AWAITED',
    message: `PostgreSQL holds changes back until a standby has them, and none is connected to ${absent.map(({ name }) => name).join(', ')} of synchronized_standby_slots`,
    remedy:
      "Nothing is lost, but the server's log grows meanwhile. Start the standby, or take its slot out of " +
      'synchronized_standby_slots and run SELECT pg_reload_conf().',
    transient: true,
  });
}

interface Facts {
  readonly systemId: string;
  readonly isStandby: boolean;
  readonly awaited: readonly string[];
  /** Those that the role may read. */
  readonly settings: Readonly<Record<string, string | undefined>>;
  /** Null if the role may not know. The text itself may hold a password. */
  readonly namesDatabase: boolean | null;
  /** Our slot there. A standby has a failover slot of its `own` from its time as the primary, or from a tool. */
  readonly slot: 'own' | 'synced' | 'unusable' | null;
  readonly slotLsn: string | null;
}

async function readFacts(catalog: CatalogConnection, slotName: string): Promise<Facts> {
  const [facts] = await catalog.query<Facts>(
    `SELECT system_identifier::text AS "systemId", pg_is_in_recovery() AS "isStandby", ARRAY(${AWAITED}) AS awaited,
       (SELECT json_object_agg(name, setting) FROM pg_settings
        WHERE name IN ('wal_level', 'sync_replication_slots', 'hot_standby_feedback', 'primary_slot_name')) AS settings,
       (SELECT setting ~ 'dbname|://[^/]*/[^?]' FROM pg_settings WHERE name = 'primary_conninfo') AS "namesDatabase",
       (SELECT CASE WHEN failover AND NOT synced THEN 'own'
          WHEN synced AND NOT temporary AND invalidation_reason IS NULL THEN 'synced' ELSE 'unusable' END
        FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()) AS slot,
       (SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1) AS "slotLsn"
     FROM pg_control_system()`,
    [slotName],
  );
  return facts as Facts;
}

/**
 * A warning for each other server of the URL whose promotion would be a gap. With `promotedAt`, our slot is dropped from a
 * former primary, where nothing would ever advance it: it would hold the log for good, and keep the new one from being copied.
 * One that has got past the last promotion is no leftover: a tool such as Patroni keeps it for the next.
 */
export async function surveyStandbys(database: Database, promotedAt?: bigint): Promise<NotifyError[]> {
  const { catalog, settings, context } = database;
  const others = catalog.dialer.others();
  if (others.length === 0) return [];
  const surveys = others.map(async ({ address, dialer }) => {
    const connection = new CatalogConnection(dialer);
    const ask = async () => {
      const primary = await readFacts(catalog, settings.slotName);
      const facts = await readFacts(connection, settings.slotName);
      if (!facts.isStandby || facts.systemId !== primary.systemId)
        return notReady(address, 'it is no standby of the primary', 'Make it one, or take it out of "url".');
      const isLeftOver = promotedAt && facts.slot === 'own' && parseLsn(facts.slotLsn ?? '0/0') <= promotedAt;
      if (!isLeftOver) return judge(address, facts, primary, settings.slotName);
      await connection.query('SELECT pg_drop_replication_slot($1)', [settings.slotName]);
      context.log.info({ server: address, slot: settings.slotName }, 'dropped the slot that a former primary had kept');
      return judge(address, { ...facts, slot: null }, primary, settings.slotName);
    };
    try {
      return await within(ANSWER_MS, ask(), () => Promise.reject(new Error(`no answer in ${ANSWER_MS / 1000} s`)));
    } catch (error) {
      const { message, remedy } = explainFailure(error);
      return notReady(address, `it cannot be asked. ${message}`, remedy);
    } finally {
      connection.close();
    }
  });
  return (await Promise.all(surveys)).flatMap((warning) => warning ?? []);
}

function judge(address: string, standby: Facts, primary: Facts, slotName: string): NotifyError | undefined {
  const { settings, namesDatabase, slot } = standby;
  const physical = settings.primary_slot_name || 'standby1';
  const set = (name: string, value: string) =>
    [name, `${name} = ${quoteText(value)}`, settings[name] === value] as const;
  const needs: (readonly [name: string, line: string, isMet: boolean])[] = [
    set('wal_level', 'logical'),
    set('sync_replication_slots', 'on'),
    set('hot_standby_feedback', 'on'),
    set('primary_slot_name', physical),
    ['dbname in primary_conninfo', "primary_conninfo = '… dbname=postgres'", namesDatabase !== false],
    [
      "its slot in the primary's synchronized_standby_slots",
      `on the primary, synchronized_standby_slots = ${quoteText([...new Set([...primary.awaited, physical])].join(', '))}`,
      primary.awaited.includes(physical),
    ],
  ];
  if (slot === 'own') {
    const remedy = `A running host drops one from before the last promotion. Unless a tool advances it, run there: SELECT pg_drop_replication_slot(${quoteText(slotName)});`;
    return notReady(address, 'it has a slot of its own by that name, which holds its log', remedy);
  }
  const lacking = needs.flatMap(([name, , isMet]) => (isMet ? [] : name));
  if (lacking.length > 0) {
    const lines = needs.map(([, line, isMet]) => `${isMet ? 'in place' : 'missing '}  ${line}`);
    const remedy = `The standby needs these settings, and a physical slot on the primary:\n${lines.join('\n')}`;
    return notReady(address, `it lacks ${lacking.join(', ')}`, remedy);
  }
  if (!primary.slot || slot === 'synced') return undefined;
  const remedy = "The copy is ready once capture has run past a few writes. If this stays, see the standby's log.";
  return notReady(address, `it has no usable copy of slot ${slotName} yet`, remedy);
}

function notReady(address: string, cause: string, remedy: string): NotifyError {
  const message = `A promotion of ${address} may be a gap: ${cause}`;
  return new NotifyError({ code: 'POSTGRES_FAILOVER_NOT_READY', message, remedy });
}
