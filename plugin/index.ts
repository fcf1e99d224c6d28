/// <reference types="node" preserve="true" />
// `dbnotify/plugin`: all that a plugin may import, and all that the built-in plugins do import from `base/` and `plugin/`.

export { BufferPool } from '../base/buffer-pool.js';
export { dateFromDays, daysFromDate, firstDayOfYear, MICROS_PER_DAY, MONTHS } from '../base/calendar.js';
export { didYouMean, invalidValue, missingKey } from '../base/config/config-errors.js';
export {
  block,
  choice,
  count,
  flag,
  list,
  map,
  type Properties,
  path,
  text,
  type WrittenList,
} from '../base/config/job-fields.js';
export { type FieldSchema, flagField, type Infer, type InferValid } from '../base/config/schema.js';
export { decodeText, encodingOf, textOf } from '../base/decode-text.js';
export { groupBy } from '../base/group-by.js';
export { parseIsoTime, parseIsoTimeOfDay, type TimeOfDay } from '../base/iso-time.js';
export { errorFields, type Log, Problem } from '../base/log.js';
export { matchName } from '../base/match-name.js';
export { codeOf, type ErrorDetails, explain, messageOf, NotifyError, type Place } from '../base/notify-error.js';
export { OneAtATime } from '../base/one-at-a-time.js';
export { ReadGate, UNBUFFERED } from '../base/read-gate.js';
export { type SqlToken, sqlPieces, tokenizeSql, unquoteName } from '../base/sql-tokens.js';
export { loadTls, systemAuthorities, type TlsOptions, type TlsSettings, tlsSchema } from '../base/tls-settings.js';
export { characterLength } from '../base/utf8.js';
export { shortestFloat, uuidOf } from '../base/value-text.js';
export {
  aborted,
  backoffMs,
  closeQuietly,
  LOCK_TIMEOUT_MS,
  MAX_TIMER_MS,
  pause,
  unlessAborted,
  within,
} from '../base/waiting.js';
export * from './bad-record.js';
export { ValueTag } from './batch/format.js';
export { RowBuilder } from './batch/row-builder.js';
export * from './chunk.js';
export * from './chunk-buffers.js';
export type { BrokerConfig, DatabaseConfig } from './connection.js';
export type * from './connector.js';
export type * from './copy.js';
export * from './copy-text.js';
export * from './fixed-decimal.js';
export type * from './format.js';
export type * from './group.js';
export type * from './input.js';
export * from './job-clock.js';
export type * from './lead.js';
export { movedIds } from './moved-columns.js';
export * from './plugin-definition.js';
export type * from './publisher.js';
export * from './row-set.js';
export * from './settings-reader.js';
export type * from './source.js';
export * from './sql/data-fault.js';
export type * from './sql/dialect.js';
export type * from './sql/driver.js';
export type * from './sql/target-table.js';
export * from './table.js';
export * from './target.js';
export * from './values.js';
export * from './write/grow.js';
export * from './write/merge.js';
export * from './write/mirror.js';
export type * from './write/series.js';
