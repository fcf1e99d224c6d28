// Stands before the decoder of every text format, which knows only UTF-8 and gives each value as it is written.

import { isUtf8 } from 'node:buffer';
import { textOf } from '../../../base/decode-text.js';
import { BadRecord } from '../../../plugin/bad-record.js';
import type { Decoder, Member, Notation, RecordSink, TextShortcut } from '../../../plugin/format.js';
import { Doubt } from '../extract/layout.js';
import type { TextSpec } from '../format-spec.js';
import { givenNotation } from '../text-options.js';
import { settle } from './settle.js';
import { readSurvey, type Survey, surveyBytes, surveyEnd } from './survey.js';
import { infersColumns, Surveyor } from './surveyor.js';
import { Typing } from './typing.js';

const [LF, SEMICOLON] = [10, 59];

export class TypedDecoder implements Decoder {
  readonly shortcutFor?: NonNullable<Decoder['shortcutFor']>;
  readonly #spec: TextSpec;
  /** Whether a message without a survey can be read as it is. */
  readonly #isPlain: boolean;
  readonly #plain: Decoder;
  readonly #trimming: Decoder;
  /** For messages without a survey, and for those of them that have semicolons. */
  readonly #usual: Typing;
  readonly #doubting: Typing;
  #latest: { readonly text: string; readonly typing: Typing | undefined } | undefined;

  constructor(spec: TextSpec, open: (spec: TextSpec) => Decoder) {
    this.#spec = spec;
    this.#isPlain = !spec.encoding && !infersColumns(spec);
    this.#plain = open(spec);
    this.#trimming = spec.type === 'extract' && spec.infersTypes ? open({ ...spec, trims: true }) : this.#plain;
    const [notation, { encoding }] = [givenNotation(spec), spec];
    this.#usual = new Typing(spec, { notation, encoding });
    this.#doubting = new Typing(spec, { notation: { ...notation, doubtsPoint: true }, encoding });
    if (this.#plain.shortcutFor) this.shortcutFor = this.#shortcutFor.bind(this);
  }

  decode(bytes: Buffer, start: number, end: number, sink: RecordSink): void | Promise<void> {
    const from = surveyEnd(bytes, start, end);
    const { encoding } = this.#spec;
    if (from === start && this.#isPlain) {
      return this.#plain.decode(bytes, start, end, this.#unsurveyed(bytes, start, end).before(sink));
    }
    const surveyed = this.#surveyed(bytes, start, from);
    const text = bytes.subarray(surveyed ? from : start, end);
    // A reject that is tried again may be from before the encoding was set.
    const isConverted = !encoding || (surveyed && (surveyed.survey.encoding || isUtf8(text)));
    const converted = isConverted ? text : textOf(text, encoding);
    if (converted === undefined) return sink.bad(new BadRecord(`It is not valid ${encoding}. Correct "encoding"`));
    const message = typeof converted === 'string' ? Buffer.from(converted) : converted;
    let typing = surveyed ?? this.#unsurveyed(message, 0, message.length);
    if (!surveyed && infersColumns(this.#spec)) {
      const survey = this.#survey(message, typing.survey.notation);
      if (survey instanceof Doubt) {
        return sink.bad(new BadRecord(`A value has two readings. ${survey.remedy.slice(0, -1)}`, survey.cause));
      }
      typing = this.#typingOf(surveyBytes({ ...survey, encoding }).toString()) ?? typing;
    }
    return this.#decoderOf(typing).decode(message, 0, message.length, typing.before(sink));
  }

  #shortcutFor(bytes: Buffer, start: number, end: number, members?: readonly Member[]): TextShortcut | undefined {
    const from = surveyEnd(bytes, start, end);
    const typing =
      from === start && this.#isPlain ? this.#unsurveyed(bytes, start, end) : this.#surveyed(bytes, start, from);
    const asWritten = infersColumns(this.#spec) ? undefined : members;
    return typing?.shortcutOf(this.#decoderOf(typing).shortcutFor?.(bytes, from, end, asWritten));
  }

  #survey(message: Buffer, given: Notation): Survey | Doubt {
    const surveyor = new Surveyor(this.#plain, this.#spec, new Map());
    surveyor.add(message, 1);
    return settle(surveyor, given);
  }

  #decoderOf({ survey }: Typing): Decoder {
    return survey.trims ? this.#trimming : this.#plain;
  }

  #surveyed(bytes: Buffer, start: number, end: number): Typing | undefined {
    return start === end ? undefined : this.#typingOf(bytes.toString('utf8', start, end));
  }

  /** The same survey gives the same array of fields. */
  #typingOf(text: string): Typing | undefined {
    if (this.#latest?.text !== text) {
      const survey = readSurvey(text);
      this.#latest = { text, typing: survey && new Typing(this.#spec, survey, text) };
    }
    return this.#latest.typing;
  }

  #unsurveyed(bytes: Buffer, start: number, end: number): Typing {
    if (this.#spec.type !== 'extract' || this.#spec.delimiter !== undefined) return this.#usual;
    for (let at = start; at < end && bytes[at] !== LF; at++) if (bytes[at] === SEMICOLON) return this.#doubting;
    return this.#usual;
  }
}
