import type { CatalogConnection } from '../../../clients/postgres/catalog-connection.js';
import type { CaseFolding, ColumnType, ScalarKind } from '../../../plugin/table.js';
import type { TypeName } from '../stream/pgoutput-parser.js';

const [MONEY, TIMETZ, JSONB] = [790, 1266, 3802];

/** By the fixed OIDs of built-in types. Any other type is text, and goes with its name. */
const KINDS: Readonly<Record<number, ScalarKind>> = {
  16: 'boolean',
  17: 'binary',
  18: 'text', // "char"
  19: 'text', // name
  20: 'bigint',
  21: 'smallint',
  23: 'smallint',
  25: 'text',
  26: 'bigint', // oid, which is unsigned
  114: 'json',
  700: 'float',
  701: 'float',
  1042: 'char',
  1043: 'text', // varchar
  1082: 'date',
  1083: 'time',
  1114: 'timestamp',
  1184: 'timestamptz',
  1700: 'decimal',
  3802: 'json',
};

interface TypeRow {
  readonly oid: number;
  readonly name: string;
  /** Of a domain, else 0. */
  readonly base: number;
  readonly modifier?: number;
  /** Of an array, else 0. */
  readonly element: number;
  readonly delimiter: string;
  /** Of an enum. */
  readonly labels?: readonly string[] | null;
}

const TYPES = `
  WITH RECURSIVE needed (oid) AS (
    SELECT unnest($1::oid[])
    UNION SELECT unnest(ARRAY[t.typbasetype, t.typelem]) FROM needed JOIN pg_type t USING (oid)
  )
  SELECT oid, typname AS name, typbasetype AS base, typtypmod AS modifier, typdelim AS delimiter,
    CASE WHEN typoutput = 'pg_catalog.array_out'::regproc THEN typelem ELSE 0 END AS element,
    CASE WHEN typtype = 'e' THEN
      ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = needed.oid ORDER BY enumsortorder) END AS labels
  FROM needed JOIN pg_type USING (oid)`;

/** Works out how to read the text of each type. Each is asked for once, except what changes: labels and locale. */
export class ColumnTypes {
  readonly #catalog: CatalogConnection;
  readonly #rows = new Map<number, TypeRow>();
  #moneyScale = 2;
  #caseFolding: CaseFolding | undefined;

  constructor(catalog: CatalogConnection) {
    this.#catalog = catalog;
  }

  /** `names` is what the stream said of the types, which is all there is to know of one that has been dropped. */
  async load(oids: readonly number[], names?: ReadonlyMap<number, TypeName>): Promise<void> {
    await this.#fetch(oids);
    for (const oid of oids) {
      const name = names?.get(oid);
      if (name && !this.#rows.has(oid)) await this.#standIn(name);
    }
    const innermost = oids.map((oid) => this.#innermost(oid));
    if (innermost.includes(MONEY)) this.#moneyScale = await readMoneyScale(this.#catalog);
    if (innermost.some((oid) => this.#rows.get(oid)?.name === 'citext')) {
      this.#caseFolding ??= await readCaseFolding(this.#catalog);
    }
  }

  typeOf(oid: number, isNondeterministic = false, modifier = -1): ColumnType {
    const row = this.#rows.get(oid);
    if (row?.base) return this.typeOf(row.base, isNondeterministic, row.modifier);
    if (row?.labels) return { kind: 'enum', labels: row.labels };
    if (row?.element)
      return { kind: 'array', element: this.typeOf(row.element, false, modifier), delimiter: row.delimiter };
    if (oid === MONEY) return { kind: 'money', scale: this.#moneyScale };
    if (oid === JSONB) return { kind: 'json', isBinary: true };
    const kind = KINDS[oid];
    // A numeric's modifier is 4 more than its precision and an 11-bit signed scale.
    if (modifier >= 0 && kind === 'decimal') return { kind, scale: ((modifier - 4) << 21) >> 21 };
    if (modifier >= 0 && kind?.startsWith('time')) return { kind, scale: modifier };
    if (kind || !row) return { kind: kind ?? 'text', ...(isNondeterministic && { isNondeterministic }) };
    if (row.name === 'citext') return { kind: 'text', caseFolding: this.#caseFolding ?? 'ascii' };
    return { kind: oid === TIMETZ ? 'time' : 'text', typeName: row.name };
  }

  async #fetch(oids: readonly number[]): Promise<void> {
    const unknown = oids.filter(
      (oid) => !KINDS[oid] && (!this.#rows.has(oid) || this.#rows.get(this.#innermost(oid))?.labels),
    );
    if (unknown.length === 0) return;
    for (const row of await this.#catalog.query<TypeRow>(TYPES, [unknown])) this.#rows.set(row.oid, row);
  }

  /** The type under all domains and arrays. */
  #innermost(oid: number): number {
    const row = this.#rows.get(oid);
    const inner = row?.base || row?.element;
    return inner ? this.#innermost(inner) : oid;
  }

  async #standIn({ oid, schema, name }: TypeName): Promise<void> {
    // The server names an array type after its element, with an underscore in front.
    const builtInName = schema === '' ? name : name.startsWith('_') ? '_text' : 'text';
    const [builtIn] = await this.#catalog.query<{ oid: number }>(
      `SELECT oid FROM pg_type WHERE typname = $1 AND typnamespace = 'pg_catalog'::regnamespace`,
      [builtInName],
    );
    if (!builtIn) return;
    await this.#fetch([builtIn.oid]);
    this.#rows.set(oid, { oid, name, base: builtIn.oid, element: 0, delimiter: ',' });
  }
}

/** Our sessions print money in the C locale. This takes the database's for one statement, whatever our role's is. */
const MONEY_SCALE = `
  SELECT scale(length(set_config('lc_monetary', coalesce(
    (SELECT substr(setting, length('lc_monetary=') + 1)
     FROM pg_db_role_setting s LEFT JOIN pg_database d ON d.oid = s.setdatabase, unnest(s.setconfig) setting
     WHERE s.setrole = 0 AND (d.datname = current_database() OR s.setdatabase = 0) AND setting LIKE 'lc_monetary=%'
     ORDER BY s.setdatabase DESC LIMIT 1),
    (SELECT reset_val FROM pg_settings WHERE name = 'lc_monetary')), true))::money::numeric) AS scale`;

/** Columns that only some versions have are read through `to_jsonb`. */
const LOCALE = `
  SELECT coalesce(row ->> 'datlocprovider' = 'i', false) AS "isIcu",
    coalesce(row ->> 'datlocale', row ->> 'daticulocale', row ->> 'datctype') AS locale
  FROM pg_database d, to_jsonb(d) row WHERE d.datname = current_database()`;

async function readMoneyScale(catalog: CatalogConnection): Promise<number> {
  const [row] = await catalog.query<{ scale: number }>(MONEY_SCALE);
  return row?.scale ?? 2;
}

/** What `lower` does in the database's own locale, which is what `citext` goes by. */
async function readCaseFolding(catalog: CatalogConnection): Promise<CaseFolding> {
  const [{ isIcu, locale } = { isIcu: false, locale: 'C' }] = await catalog.query<{ isIcu: boolean; locale: string }>(
    LOCALE,
  );
  if (!isIcu && (locale === 'C' || locale === 'POSIX')) return 'ascii';
  const mapping = isIcu || locale === 'PG_UNICODE_FAST' ? 'full' : 'simple';
  return /^(tr|az)(?![a-z])/i.test(locale) ? `${mapping} turkic` : mapping;
}
