// The records in a PDB's streams: the annotations that WPP leaves in functions, and the enums that they refer to.
import type { Buffer } from "node:buffer";
import { ansiText } from "./message.ts";
import type { Enum } from "./tmf.ts";

/** Every record opens with its length, which does not count itself, and its kind. */
const RECORD = { kind: 2, body: 4 };
const PROCEDURE_KINDS = [0x110f, 0x1110, 0x1146, 0x1147];
const PROCEDURE = { end: 8, name: 39 };
const S_ANNOTATION = 0x1019;
const ANNOTATION = { count: 10, strings: 12 };
const TYPE_STREAM = { headerSize: 4, firstIndex: 8, length: 12 };
const LF_ENUM = 0x1507;
const ENUM = { properties: 6, fieldList: 12, name: 16 };
const FORWARD_REFERENCE = 0x80;
const LF_ENUMERATE = 0x1502;
const LF_INDEX = 0x1404;
const FIRST_PADDING = 0xf0;
/** A value under this stands as it is. Otherwise it is a tag, followed by a number of this size and sign. */
const LF_NUMERIC = 0x8000;
const NUMERIC_FORMS: Record<number, [size: number, signed: boolean]> = {
  0: [1, true],
  1: [2, true],
  2: [2, false],
  3: [4, true],
  4: [4, false],
  9: [8, true],
  10: [8, false],
};

function* records(stream: Buffer, from: number): Generator<[at: number, kind: number, record: Buffer]> {
  for (let at = from; at + RECORD.body <= stream.length; ) {
    const end = at + 2 + stream.readUInt16LE(at);
    yield [at, stream.readUInt16LE(at + RECORD.kind), stream.subarray(at, end)];
    at = end;
  }
}

/** The NUL-terminated text at `at`, and where it ends. */
export function textAt(bytes: Buffer, at: number): [text: string, end: number] {
  const nul = bytes.indexOf(0, at);
  const end = nul < 0 ? bytes.length : nul;
  return [ansiText(bytes.subarray(at, end)), end + 1];
}

export interface Annotation {
  strings: string[];
  /** The function that it stands in. */
  function: string | undefined;
}

/** The annotations in a module's symbols, which follow a four-byte signature. */
export function* annotationsIn(symbols: Buffer): Generator<Annotation> {
  let procedure: { record: Buffer; end: number } | undefined;
  for (const [at, kind, record] of records(symbols, 4)) {
    if (PROCEDURE_KINDS.includes(kind)) procedure = { record, end: record.readUInt32LE(PROCEDURE.end) };
    if (kind !== S_ANNOTATION) continue;
    const strings = ansiText(record.subarray(ANNOTATION.strings)).split("\0", record.readUInt16LE(ANNOTATION.count));
    yield {
      strings,
      function: procedure && at < procedure.end ? textAt(procedure.record, PROCEDURE.name)[0] : undefined,
    };
  }
}

/** Adds the values of a field list, and returns the index of the list that continues it, if one does. */
function readEnumerators(list: Buffer, values: Enum): number | undefined {
  for (let at = RECORD.body; at + 4 < list.length; ) {
    const kind = list.readUInt16LE(at);
    if (kind === LF_INDEX) return list.readUInt32LE(at + 4);
    if (kind !== LF_ENUMERATE) break;
    let value = list.readUInt16LE(at + 4);
    at += 6;
    if (value >= LF_NUMERIC) {
      const [size, signed] = NUMERIC_FORMS[value - LF_NUMERIC] ?? [];
      if (size === undefined) break;
      value = (signed ? list.readIntLE(at, Math.min(size, 4)) : list.readUIntLE(at, Math.min(size, 4))) >>> 0;
      at += size;
    }
    const [name, end] = textAt(list, at);
    if (!values.has(value)) values.set(value, name);
    for (at = end; list[at] >= FIRST_PADDING; ) at++;
  }
  return undefined;
}

/** Adds to `enums` those of the `wanted` that a type stream defines. */
export function readEnums(stream: Buffer, wanted: Set<string>, enums: Map<string, Enum>): void {
  if (stream.length < TYPE_STREAM.length) return;
  const first = stream.readUInt32LE(TYPE_STREAM.firstIndex);
  const starts: number[] = [];
  const lists = new Map<string, number>();
  for (const [at, kind, record] of records(stream, stream.readUInt32LE(TYPE_STREAM.headerSize))) {
    starts.push(at);
    if (kind !== LF_ENUM || record.readUInt16LE(ENUM.properties) & FORWARD_REFERENCE) continue;
    const [name] = textAt(record, ENUM.name);
    if (wanted.has(name) && !lists.has(name)) lists.set(name, record.readUInt32LE(ENUM.fieldList));
  }
  for (const [name, firstList] of lists) {
    const values: Enum = new Map();
    const seen = new Set<number>();
    for (let index: number | undefined = firstList; index !== undefined && !seen.has(index); ) {
      seen.add(index);
      const [found] = records(stream, starts[index - first] ?? stream.length);
      index = found && readEnumerators(found[2], values);
    }
    enums.set(name, values);
  }
}
