// From the traits of a file's columns to their types and notation. A column's own values count first, then the job's
// options, then the other columns if they agree.

import type { Notation } from '../../../plugin/format.js';
import type { FieldType } from '../../../plugin/values.js';
import { isDateType, isNumberType, SET_DATE_ORDER, SET_DECIMAL } from '../../records/notation.js';
import { Trait } from '../../records/value-traits.js';
import { Doubt } from '../extract/layout.js';
import { numberedName } from '../text-decoder.js';
import type { Survey, SurveyedField } from './survey.js';
import { type Column, isRespelt, type Surveyor } from './surveyor.js';

const { text, number, boolean, date, timestamp, zoned, time, nested, point, comma, dmy, mdy } = Trait;
const KINDS = text | number | boolean | date | timestamp | zoned | time | nested;
const TYPES: Readonly<Record<number, FieldType>> = {
  [number]: 'decimal',
  [boolean]: 'boolean',
  [date]: 'date',
  [timestamp]: 'timestamp',
  [date | timestamp]: 'timestamp',
  [zoned]: 'timestamptz',
  [time]: 'time',
};

const WITH_UNIT = /^-?(\p{Sc} ?-?\d[\d.,]*|\d[\d.,]*( ?[\p{Sc}%]| [a-z]{1,3}))$/iu;

const hasAll = (traits: number, all: number) => (traits & all) === all;

function notationOf(traits: number): Notation {
  const [marks, orders] = [traits & (point | comma), traits & (dmy | mdy)];
  return {
    ...((marks === point || marks === comma) && { decimal: marks === point ? '.' : ',' }),
    ...((orders === dmy || orders === mdy) && { dateOrder: orders === dmy ? 'dmy' : 'mdy' }),
  };
}

/** Any number is a decimal here. */
function kindOf({ traits, wanted }: Column): FieldType {
  if (traits & nested) return 'json';
  if (wanted === 'text' || hasAll(traits, point | comma) || hasAll(traits, dmy | mdy)) return 'text';
  return TYPES[traits & KINDS] ?? 'text';
}

/** `given` is what the job says. A doubt is logged, so it quotes no value. */
export function settle({ columns, infers }: Surveyor, given: Notation): Survey | Doubt {
  const typeOf = (column: Column) => (infers ? kindOf(column) : 'text');
  const readAs = (column: Column) => (typeOf(column) === 'text' ? column.wanted : typeOf(column));
  const evidence = (column: Column) =>
    column.traits & (isNumberType(readAs(column)) ? point | comma : isDateType(readAs(column)) ? dmy | mdy : 0);
  const all = columns.reduce((traits, column) => traits | evidence(column), 0);
  const notation = { ...notationOf(all), ...(all & comma && { doubtsPoint: true }), ...given };
  const fields: SurveyedField[] = [];
  for (const [index, column] of columns.entries()) {
    const { name, traits } = column;
    const kind = typeOf(column);
    const own = kind === 'text' ? notation : { ...notation, ...notationOf(traits) };
    const doubt = doubtOf(column, readAs(column), own);
    if (doubt) return doubt;
    const isComma = kind === 'decimal' && own.decimal === ',';
    const isWhole = kind === 'decimal' && !(traits & (isComma ? Trait.fractionByComma : Trait.fractionByPoint));
    const respells = kind !== 'text' && traits & (Trait.respelt | (isComma ? Trait.loosePoint : 0));
    // A delimiter at the end of each line makes no column.
    if (traits === 0 && !column.wanted && name === numberedName(index)) continue;
    fields.push({ name, type: isWhole ? 'integer' : kind, ...(respells && { notation: own }) });
  }
  return { notation, ...(infers && { fields }) };
}

function doubtOf({ name, examples }: Column, type: FieldType | undefined, notation: Notation): Doubt | undefined {
  let loose = isDateType(type) && !notation.dateOrder ? Trait.looseDate : 0;
  if (isNumberType(type) && !notation.decimal) {
    loose = Trait.looseComma | (notation.doubtsPoint || type === 'integer' ? Trait.loosePoint : 0);
  }
  const example = examples.find(({ traits }) => traits & loose);
  if (!example) return undefined;
  const [what, remedy] = isDateType(type)
    ? ['its day or its month first', SET_DATE_ORDER]
    : ['a decimal mark or a mark between thousands', SET_DECIMAL];
  const value = `the value of ${JSON.stringify(name)} on line ${example.line}`;
  return new Doubt(`${value} may have ${what}, and the other values do not tell which`, `${remedy}.`);
}

/** Whether values further on could change how those so far are read, or be misread for want of a look. */
export function needsMore({ columns }: Surveyor, { dateOrder, decimal }: Notation): boolean {
  return columns.some(({ wanted, traits }) => {
    if (!isRespelt(wanted) || (isDateType(wanted) ? dateOrder : decimal)) return false;
    if (isDateType(wanted)) return traits === 0 || (traits & (dmy | mdy | Trait.looseDate)) !== 0;
    if (traits & (comma | Trait.looseComma)) return true;
    return !(traits & point) && (wanted !== 'integer' || (traits & Trait.loosePoint) !== 0);
  });
}

/** Why each column that seems to hold something else is text. It quotes no value. */
export function surprises({ columns, infers }: Surveyor): string[] {
  return columns.flatMap((column) => {
    const cause = infers && !column.wanted && kindOf(column) === 'text' && whyText(column);
    return cause ? `the column ${column.name} is text, since ${cause}` : [];
  });
}

function whyText({ traits, textLead, examples }: Column): string | undefined {
  const first = examples.find((example) => example.traits & text);
  if (textLead < 0 && traits & KINDS) {
    return first ? `its value on line ${first.line} is not of the type of the others` : 'it mixes types or notations';
  }
  if (first && WITH_UNIT.test(first.text)) return `its number on line ${first.line} has a unit or a currency`;
  const isString = first && /^-?(0|[1-9]\d*)[.,]\d+$/.test(first.text);
  return isString ? `its number on line ${first.line} is a JSON string. Set decimal to read those` : undefined;
}
