import type { BadRecord } from './bad-record.js';
import type { Settings, SettingsSchema } from './connector.js';
import type { SettingPath, SettingsReader } from './settings-reader.js';
import type { Cell, Datum, Field } from './values.js';

export interface FormatPlugin<Parsed = unknown> {
  /** Its key under `format` in a YAML job. */
  readonly type: string;
  readonly settings: SettingsSchema;
  /** The URL of a `FormatModule`. Each thread that decodes imports it. */
  readonly module: string;
  /** Whether all records of one message or file have the same fields. */
  readonly hasFixedFields?: boolean;
  /** As `InputPlugin.parse`. */
  parse?(written: Settings, reader: FormatReader): Parsed | undefined;
}

export interface FormatReader extends SettingsReader {
  /**
   * For a format whose settings list its rows' fields: declares the next, with its PostgreSQL type. `isText` says that
   * its cells are text which has yet to be read as that type. It gives nothing for a column with a mistake.
   */
  declare(
    path: SettingPath,
    column?: { readonly name?: string; readonly type?: string },
    isText?: boolean,
  ): Field | undefined;
}

export interface FormatModule<Parsed = unknown> {
  createDecoder(settings: Parsed): Decoder | Promise<Decoder>;
  /** For `check`: throws what would stop the job. */
  checkFormat?(settings: Parsed, signal: AbortSignal): Promise<void>;
}

/** A format as a plan names it. It is plain data. */
export interface FormatChoice {
  readonly type: string;
  readonly settings: unknown;
}

export const COMPRESSIONS = ['auto', 'gzip', 'snappy', 'snappy-unframed', 'lzo', 'kcl'] as const;
export type Compression = (typeof COMPRESSIONS)[number];

/** How a text spells its dates and numbers, as far as that is known. */
export interface Notation {
  readonly dateOrder?: 'dmy' | 'mdy' | undefined;
  readonly decimal?: '.' | ',' | undefined;
  /** Whether `1.234` may be over a thousand, unless `decimal` tells. */
  readonly doubtsPoint?: boolean | undefined;
}

/** Gets each record of a message, in order. `raw` is the record's own part of it, or nothing for the whole message. */
export interface RecordSink {
  /** What the message's header `__value_schema_id` holds, or `__key_schema_id` for a key, if the job reads headers. */
  readonly schemaId?: Uint8Array | undefined;
  /** That of the message's text, which a date or number column reads it in. Give it before the records. */
  notation?(notation: Notation): void;
  /** `cells` is read at once and may be reused. Pass the same `fields` array for as long as the fields stay the same. */
  row(fields: readonly Field[], cells: readonly Cell[], raw?: string | Uint8Array): void;
  document(document: Datum, raw?: string | Uint8Array): void;
  bad(fault: BadRecord, raw?: string | Uint8Array): void;
  /** Says that the `raw` of each record from here on is a message by itself after this text, such as a header line. */
  lead?(text: string): void;
}

/**
 * Finds the records in one message. The same bytes always give the same calls, since a message is decoded again to find
 * a record that the target refused. Bad data goes to `sink.bad`. It throws only a `NotifyError` that is no fault of the
 * message, such as a registry that is down. It returns a promise only when it has to wait.
 */
export interface Decoder {
  decode(bytes: Buffer, start: number, end: number, sink: RecordSink): void | Promise<void>;
  /**
   * For a message whose rows all have the same fields, whose text COPY takes. Give the same object while that is so.
   * JSON can offer the `members` that are asked for as its fields.
   */
  shortcutFor?(bytes: Buffer, start: number, end: number, members?: readonly Member[]): TextShortcut | undefined;
}

/** A top-level member of each JSON record, as text. Its name is its key. */
export interface Member extends Field {
  /** A longer value leaves its message to the decoder. */
  readonly maxBytes?: number;
}

export interface TextShortcut {
  readonly fields: readonly Field[];
  readonly notation?: Notation;
  readonly transcoder: Transcoder;
}

/** Is given a cell that is not NULL, as COPY text. False leaves the message to the decoder. */
export type CellCheck = (bytes: Buffer, start: number, end: number) => boolean;

/** Lines of COPY text, up to `length`. */
export interface LineBuffer {
  length: number;
  /** The bytes, with room for this many more. Read `length` after it. */
  reserve(sizeBytes: number): Buffer;
}

export interface Transcoder {
  /**
   * Adds the lines that the message's rows would give, and returns their count. With 0 it must be decoded instead.
   * `keeps` says which fields are written, if not all. With none, only `checks` matter, which has a place for each field.
   */
  transcode(
    bytes: Buffer,
    start: number,
    end: number,
    lines: LineBuffer,
    keeps?: readonly boolean[],
    checks?: readonly (CellCheck | undefined)[],
  ): number;
}
