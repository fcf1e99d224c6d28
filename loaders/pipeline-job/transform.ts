import { messageOf } from '../../base/notify-error.js';
import { BadRecord } from '../../plugin/bad-record.js';
import { sameFields } from '../../plugin/row-set.js';
import type { TableName } from '../../plugin/table.js';
import type { ColumnTypes } from '../../plugin/target.js';
import { type Datum, ExactNumber, type Field, type FieldType, Moment, type OutputCell } from '../../plugin/values.js';
import type { MemberWay, OutputField, RecordSource, RowOutput, Transform } from '../contract/transform.js';
import { datumToJson } from '../records/datum-json.js';
import { compileExpression, DOCUMENTS, type Evaluate, type Row, RowReader } from './jmespath/compile-expression.js';
import { current } from './jmespath/own-functions.js';
import { parseExpression } from './jmespath/parse-expression.js';
import { childrenOf, type Node } from './jmespath/syntax-tree.js';
import { isTrue } from './jmespath/values.js';

export interface PipelineTable {
  /** Its number among all of the pipeline's tables. Two topics that fill one table each have a number of their own. */
  readonly number: number;
  readonly name: TableName;
  readonly filter?: string | undefined;
  readonly columns: readonly { readonly name: string; readonly expression: string }[];
}

/** What a pipeline does to each record. It is the plain data that its transform is made from. Expressions are JMESPath. */
export interface PipelineOptions {
  /** By topic or file group. */
  readonly topics: ReadonlyMap<
    string,
    { readonly filter?: string | undefined; readonly tables: readonly PipelineTable[] }
  >;
}

const FOR_DOCUMENTS: Compiler<Datum> = { value: (text) => compileExpression(parseExpression(text), DOCUMENTS) };

interface Group {
  readonly filter?: string | undefined;
  readonly tables: readonly PipelineTable[];
}

/** What makes an expression's text a function of one kind of record. */
interface Compiler<Input> {
  value(text: string): Evaluate<Input>;
  /** For an expression that only names a cell, which then goes on unchanged. */
  cell?(text: string): { readonly type: FieldType; readonly read: (record: Input) => OutputCell } | undefined;
}

type Shaper<Input> = (record: Input, output: RowOutput) => void;

export function createTransform({ topics }: PipelineOptions): Transform {
  const groups = new Map([...topics].map(([topic, group]) => [topic, new CompiledGroup(group)]));
  const groupOf = ({ topic, notation }: RecordSource) => {
    current.notation = notation;
    const group = groups.get(topic);
    if (!group) throw new BadRecord(`"transform" has nothing for "${topic}"`);
    return group;
  };
  return {
    document: (document, source, output) => groupOf(source).forDocuments(document, output),
    row: (fields, cells, source, output) => groupOf(source).forRows(fields)(cells, output),
    passThrough: (fields, topic) => passThrough(topics.get(topic), fields),
    pickMembers: (topic) => groups.get(topic)?.memberWay,
    wantedTypes: (columns, topic) => wantedTypes(topics.get(topic), columns),
  };
}

const callsOf = (node: Node, name: string): Node[][] => [
  ...(node.type === 'Function' && node.name === name ? [node.children] : []),
  ...childrenOf(node).flatMap((child) => callsOf(child, name)),
];

/** An expression that rewrites text deals with the notation itself. */
const respells = (expression: string) => /\b(replace|join|to_string)\s*\(/.test(expression);

function wantedTypes(group: Group | undefined, columns: ColumnTypes): Map<string, FieldType> {
  const types = new Map<string, FieldType>();
  const note = (node: Node | undefined, type: FieldType | undefined) => {
    if (node?.type === 'Function' && node.name === 'trim') note(node.children[0], type);
    else if (node?.type === 'Field' && type && type !== 'text') types.set(node.name.toLowerCase(), type);
  };
  const noteNumbers = (text: string | undefined) => {
    if (text === undefined || respells(text)) return;
    for (const [argument] of callsOf(parseExpression(text), 'to_number')) note(argument, 'decimal');
  };
  noteNumbers(group?.filter);
  for (const table of group?.tables ?? []) {
    noteNumbers(table.filter);
    for (const { name, expression } of table.columns) {
      noteNumbers(expression);
      note(parseExpression(expression), columns[table.number]?.get(name.toLowerCase()));
    }
  }
  return types;
}

function evaluator<Input>(text: string, compiler: Compiler<Input>): Evaluate<Input> {
  const evaluate = compiler.value(text);
  if (!respells(text)) return evaluate;
  return (record) => {
    const { notation } = current;
    current.notation = undefined;
    const value = evaluate(record);
    current.notation = notation;
    return value;
  };
}

class CompiledGroup {
  readonly forDocuments: Shaper<Datum>;
  readonly memberWay: MemberWay | undefined;
  readonly #group: Group;
  #latest: { fields: readonly Field[]; readonly shaper: Shaper<Row> } | undefined;

  constructor(group: Group) {
    this.#group = group;
    this.forDocuments = groupShaper(group, FOR_DOCUMENTS);
    this.memberWay = pickMembers(group);
  }

  forRows(fields: readonly Field[]): Shaper<Row> {
    if (this.#latest && sameFields(this.#latest.fields, fields)) this.#latest.fields = fields;
    else this.#latest = { fields, shaper: groupShaper(this.#group, rowCompiler(fields)) };
    return this.#latest.shaper;
  }
}

function plainIndex(reader: RowReader, text: string): number | undefined {
  const tree = parseExpression(text);
  return reader.bind(tree) ? undefined : reader.plainIndex(tree);
}

function rowCompiler(fields: readonly Field[]): Compiler<Row> {
  const reader = new RowReader(fields);
  return {
    value(text) {
      const tree = parseExpression(text);
      const fault = reader.bind(tree);
      if (!fault) return compileExpression(tree, reader);
      return () => {
        throw fault;
      };
    },
    cell(text) {
      const index = plainIndex(reader, text) ?? -1;
      const field = fields[index];
      return field && { type: field.type, read: (row) => row[index] ?? null };
    },
  };
}

/** The table that takes every record of the group, if no other takes any. */
function onlyTable(group: Group | undefined): PipelineTable | undefined {
  const [table, second] = group?.tables ?? [];
  return second || group?.filter !== undefined || table?.filter !== undefined ? undefined : table;
}

function pickMembers(group: Group): MemberWay | undefined {
  const table = onlyTable(group);
  const members = (table?.columns ?? []).flatMap(({ expression }): Field[] => {
    const tree = parseExpression(expression);
    return tree.type === 'Field' ? [{ name: tree.name, type: 'any' }] : [];
  });
  if (!table || members.length === 0 || members.length < table.columns.length) return undefined;
  return { table: table.number, fields: table.columns.map(({ name }) => ({ name, type: 'any' })), members };
}

function passThrough(group: Group | undefined, fields: readonly Field[]) {
  const table = onlyTable(group);
  if (!table) return undefined;
  const reader = new RowReader(fields);
  const names = new Map(table.columns.map(({ name, expression }) => [plainIndex(reader, expression), name]));
  if (names.has(undefined) || names.size < table.columns.length) return undefined;
  return {
    table: table.number,
    fields: fields.flatMap(({ type }, index) => {
      const name = names.get(index);
      return name === undefined ? [] : [{ name, type }];
    }),
    keeps: fields.map((_, index) => names.has(index)),
  };
}

function cellOf(value: Datum): OutputCell {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof ExactNumber || value instanceof Uint8Array) return value;
  return value instanceof Moment ? value.text : datumToJson(value);
}

/** The library's own errors name only types. Any other, such as for text that grew too long, might quote a value. */
function faultIn(what: string, thrown: unknown): BadRecord {
  if (thrown instanceof BadRecord) return new BadRecord(`In ${what}: ${thrown.reason}`, thrown.detail);
  if (thrown instanceof Error && thrown.name === 'Error') return new BadRecord(`In ${what}: ${thrown.message}`);
  return new BadRecord(`In ${what}: the expression cannot be evaluated`, messageOf(thrown));
}

function filtered<Input>(
  shaper: Shaper<Input>,
  filter: string | undefined,
  what: string,
  compiler: Compiler<Input>,
): Shaper<Input> {
  if (filter === undefined) return shaper;
  const test = evaluator(filter, compiler);
  return (record, output) => {
    try {
      if (!isTrue(test(record))) return;
    } catch (thrown) {
      throw faultIn(what, thrown);
    }
    shaper(record, output);
  };
}

function tableShaper<Input>(table: PipelineTable, compiler: Compiler<Input>): Shaper<Input> {
  const fields: OutputField[] = [];
  const readers = table.columns.map(({ name, expression }) => {
    const plain = compiler.cell?.(expression);
    fields.push({ name, type: plain?.type ?? 'any', ...(respells(expression) && { isRespelt: true }) });
    if (plain) return plain.read;
    const evaluate = evaluator(expression, compiler);
    return (record: Input) => cellOf(evaluate(record));
  });
  const cells = readers.map((): OutputCell => null);
  const shaper: Shaper<Input> = (record, output) => {
    let index = 0;
    try {
      for (const read of readers) {
        cells[index] = read(record);
        index++;
      }
    } catch (thrown) {
      throw faultIn(`the column "${fields[index]?.name}" of "${table.name.name}"`, thrown);
    }
    output.row(table.number, fields, cells);
  };
  return filtered(shaper, table.filter, `the filter of "${table.name.name}"`, compiler);
}

/** Gives a record's row to each of the group's tables whose filter it passes. */
function groupShaper<Input>({ filter, tables }: Group, compiler: Compiler<Input>): Shaper<Input> {
  const shapers = tables.map((table) => tableShaper(table, compiler));
  const toEach: Shaper<Input> = (record, output) => {
    for (const shaper of shapers) shaper(record, output);
  };
  return filtered(toEach, filter, "the group's filter", compiler);
}
