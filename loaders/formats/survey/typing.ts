import { BadRecord } from '../../../plugin/bad-record.js';
import type { CellCheck, Notation, RecordSink, TextShortcut } from '../../../plugin/format.js';
import { type Cell, type Datum, type Field, isObject, Moment } from '../../../plugin/values.js';
import { datumToJson, numberDatum, setMember } from '../../records/datum-json.js';
import { isDateType, isNumberType, plainCheck, readDate, readNumber, respell } from '../../records/notation.js';
import { momentTrait, Trait, traitsOf } from '../../records/value-traits.js';
import type { TextSpec } from '../format-spec.js';
import { givenNotation } from '../text-options.js';
import { type Survey, type SurveyedField, surveyBytes, surveyEnd } from './survey.js';
import { infersColumns, isRespelt } from './surveyor.js';

/** JSON's numbers, so `007`, `+1` and `1,000` stay text. So does `12e4567`, which is likelier a hash than a number. */
const NUMBER = /^-?(0|[1-9]\d{0,299})(\.\d{1,300})?([eE][+-]?[012]?\d?\d)?$/;
const BOOLEAN = /^(true|false)$/i;
const MOMENTS: Readonly<Record<number, Moment['type']>> = {
  [Trait.date]: 'date',
  [Trait.timestamp]: 'timestamp',
  [Trait.zoned]: 'timestamptz',
};
const LETTER_T = 84;

/** SQLite keeps the text, which sorts and compares only if all of it has the same separator. */
const joinDateAndTime: CellCheck = (bytes, start, end) => {
  if (end - start > 10) bytes[start + 10] = LETTER_T;
  return true;
};

/** Gives written values the types that a survey found or that the job declares. */
export class Typing {
  readonly survey: Survey;
  /** What a record needs before it, to be read again by itself. */
  readonly #lead: string;
  /** Absent if rows stay as they are. */
  readonly #fields: readonly Field[] | undefined;
  readonly #readMember: ((value: NonNullable<Datum>, key: string) => Datum | BadRecord) | undefined;
  readonly #cells: Cell[] = [];
  #places: { readonly given: readonly Field[]; readonly list: readonly number[] } | undefined;
  #shortcut: { readonly given: TextShortcut; readonly own: TextShortcut | undefined } | undefined;

  /** `written` is the survey as a block has it. */
  constructor(spec: TextSpec, survey: Survey, written?: string) {
    const notation = { ...survey.notation, ...givenNotation(spec) };
    this.survey = { ...survey, notation };
    this.#lead = written ?? (survey.encoding ? surveyBytes(survey).toString() : '');
    const declared = spec.type === 'csv' && spec.fields.some(({ type }) => isRespelt(type)) ? spec.fields : undefined;
    const surveyed = infersColumns(spec) ? survey.fields : undefined;
    this.#fields = declared ?? surveyed?.map(({ name, type }) => ({ name, type }));
    if (surveyed) {
      const byName = new Map(surveyed.map((field) => [field.name, field]));
      this.#readMember = (value, key) => surveyedMember(value, byName.get(key));
    } else if (!infersColumns(spec) && 'infersTypes' in spec && spec.infersTypes) {
      this.#readMember = (value, key) => inferValue(String(value), key, notation);
    }
  }

  /** What the format's own decoder is to give its records to. */
  before(sink: RecordSink): RecordSink {
    sink.notation?.(this.survey.notation);
    const [fields, readMember] = [this.#fields, this.#readMember];
    if (!fields && !readMember && !(this.#lead && sink.lead)) return sink;
    return {
      row: (given, cells, raw) => {
        if (!fields) return sink.row(given, cells, raw);
        const places = this.#placesIn(given);
        for (let index = 0; index < places.length; index++) {
          const text = cells[places[index] as number];
          const cell = typeof text === 'string' ? this.#cellOf(text, fields[index] as Field, index) : null;
          if (cell instanceof BadRecord) return sink.bad(cell, raw);
          this.#cells[index] = cell;
        }
        sink.row(fields, this.#cells, raw);
      },
      document(document, raw) {
        if (!readMember || !isObject(document)) return sink.document(document, raw);
        for (const key of Object.keys(document)) {
          const given = document[key] ?? null;
          const value = given === null ? null : readMember(given, key);
          if (value instanceof BadRecord) return sink.bad(value, raw);
          if (value !== given) setMember(document, key, value);
        }
        sink.document(document, raw);
      },
      bad: (fault, raw) => sink.bad(fault, raw),
      lead: (text) => sink.lead?.(this.#lead + text),
    };
  }

  /** It passes over the survey. There is none if a column is left out or respelt. */
  shortcutOf(given: TextShortcut | undefined): TextShortcut | undefined {
    if (!given) return undefined;
    if (this.#shortcut?.given === given) return this.#shortcut.own;
    const { notation, fields: surveyed } = this.survey;
    const fields = this.#fields ?? given.fields;
    const own = fields.map(({ type }) => {
      if (surveyed) return type === 'timestamp' || type === 'timestamptz' ? joinDateAndTime : undefined;
      return isRespelt(type) ? plainCheck(type, notation) : undefined;
    });
    let [asked, all]: [unknown, typeof own] = [undefined, own];
    const transcoder: TextShortcut['transcoder'] = {
      transcode(bytes, start, end, lines, keeps, checks) {
        if (checks !== asked) [asked, all] = [checks, own.map((check, index) => checks?.[index] ?? check)];
        return given.transcoder.transcode(bytes, surveyEnd(bytes, start, end), end, lines, keeps, all);
      },
    };
    const isPlain = fields.length === given.fields.length && !surveyed?.some((field) => field.notation);
    this.#shortcut = { given, own: isPlain ? { fields, notation, transcoder } : undefined };
    return this.#shortcut.own;
  }

  #placesIn(given: readonly Field[]): readonly number[] {
    if (this.#places?.given !== given) {
      const list = (this.#fields ?? []).map(({ name }) => given.findIndex((field) => field.name === name));
      this.#places = { given, list };
    }
    return this.#places.list;
  }

  #cellOf(text: string, { name, type, sqlType }: Field, index: number): Cell | BadRecord {
    if (!sqlType) return surveyedText(text, this.survey.fields?.[index] ?? { name, type });
    return isRespelt(type) ? respell(text, name, type, this.survey.notation) : text;
  }
}

function surveyedText(written: string, { type, notation }: SurveyedField): string | null {
  if (!notation) return isDateType(type) ? written.replace(' ', 'T') : written;
  const text = written.trim();
  if (text === '') return null;
  if (isDateType(type)) return readDate(text, notation.dateOrder ?? 'dmy') ?? text;
  return isNumberType(type) ? (readNumber(text, notation.decimal ?? '.') ?? text) : text;
}

/** A record stays a document, since a key that it lacks is not one that it sets to null. */
function surveyedMember(value: NonNullable<Datum>, field: SurveyedField | undefined): Datum {
  if (!field) return value;
  const { type } = field;
  if (typeof value !== 'string') return type === 'text' ? datumToJson(value) : value;
  const text = surveyedText(value, field) ?? value;
  if (type === 'date' || type === 'time' || type === 'timestamp' || type === 'timestamptz')
    return new Moment(type, text);
  return isNumberType(type) ? numberDatum(text) : value;
}

/** The number or the boolean that one field spells, or with `dateOrder` its date. Otherwise its text. */
function inferValue(text: string, name: string, notation: Notation): Datum | BadRecord {
  const word = text.trim();
  const { decimal, dateOrder, doubtsPoint } = notation;
  const number = decimal && !(traitsOf(word) & Trait.text) ? readNumber(word, decimal) : word;
  if (number && NUMBER.test(number)) {
    const certain = doubtsPoint && !decimal ? respell(word, name, 'decimal', notation) : number;
    return certain instanceof BadRecord ? certain : numberDatum(number);
  }
  if (BOOLEAN.test(word)) return word.length === 4;
  const iso = dateOrder && readDate(word, dateOrder);
  const type = iso && MOMENTS[momentTrait(iso)];
  return iso && type ? new Moment(type, iso) : text;
}
