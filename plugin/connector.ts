import type { NotifyError } from '../base/notify-error.js';

/** A `databases` or `brokers` entry, checked against the plugin's schema, with keys spelt as the schema spells them. */
export type Settings = Readonly<Record<string, unknown>>;

/** A JSON Schema, with the keywords that `base/config/schema.ts` describes. */
export type Schema = Readonly<Record<string, unknown>>;

export interface SettingsSchema {
  readonly description?: string;
  readonly properties: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
}

/** What every source, publisher and target plugin declares. */
export interface Connector {
  /** The value of `type` that selects it. */
  readonly type: string;
  /** Its own keys in the entry. The host adds the entry's name and `type`. */
  readonly settings: SettingsSchema;
  /** Rules across keys that a schema cannot explain well. No I/O. `key` is the setting to point at. */
  checkSettings?(settings: Settings): readonly { readonly key?: string; readonly error: NotifyError }[];
}

/** A type of `databases` entry. Where it is both a source and a target, the source's `settings` read the entry. */
export interface DatabaseType extends Connector {
  readonly traits?: {
    /** Whether the database is the file that the setting `path` names, as `dataFilePath` is. */
    readonly isFile?: boolean;
    /** The default is true. */
    readonly hasSchemas?: boolean;
    readonly defaultSchema?: string;
    /** Whether any column takes a value of any type. */
    readonly isUntyped?: boolean;
    /** The default is true. */
    readonly hasTransactionIds?: boolean;
    /** Whether capture only reads the database's log, so that there is no `setup`. */
    readonly isOnlyRead?: boolean;
  };
  /** Whether two entries are one database, as far as their settings tell. */
  isSame?(a: Settings, b: Settings): boolean;
}

/** An entry of `databases`, or a database that a job file describes by itself. */
export interface TargetEntry {
  readonly name: string;
  readonly type: string;
  readonly settings: Settings;
}

/** A few strings in the state folder for one database or broker. `set` is on disk when it returns. No secrets. */
export interface Memory {
  get(key: string): string | undefined;
  set(key: string, value: string | undefined): void;
}
