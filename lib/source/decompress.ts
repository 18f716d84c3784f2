import { Buffer } from "node:buffer";
import type { Transform } from "node:stream";
import { createGunzip, createZstdDecompress } from "node:zlib";
import { CHUNK_SIZE, type Chunks } from "./chunks.ts";
import { ZstdFrames } from "./zstd_frames.ts";

// Input goes in by small parts, since each can swell a thousandfold, and memory must stay flat.
const GZIP_PART = 16 << 10;
const ZSTD_BLOCKS_IN_PART = 4;

/** A part of the compressed bytes, or null at the end of a gzip file or a zstd frame. */
type Part = Uint8Array | null;

async function* gzipParts(chunks: Chunks): AsyncGenerator<Part> {
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += GZIP_PART) yield chunk.subarray(at, at + GZIP_PART);
  }
  yield null;
}

async function* zstdParts(chunks: Chunks): AsyncGenerator<Part> {
  const frames = new ZstdFrames();
  for await (const chunk of chunks) {
    let start = 0;
    let blocks = 0;
    for (const [end, what] of frames.ends(chunk)) {
      if (what === "block" && ++blocks % ZSTD_BLOCKS_IN_PART !== 0) continue;
      yield chunk.subarray(start, end);
      start = end;
      if (what === "frame") yield null;
    }
    if (start < chunk.length) yield chunk.subarray(start);
  }
  if (!frames.whole) throw Object.assign(new Error("unexpected end of file"), { code: "Z_BUF_ERROR" });
}

/** A decompressor that keeps what came out before it failed. A stream's own iterator would throw that away. */
class Inflater {
  private readonly stream: Transform;
  private fail: (error: unknown) => void = () => {};

  constructor(create: (options: object) => Transform, output: Uint8Array[]) {
    this.stream = create({ chunkSize: CHUNK_SIZE });
    this.stream.on("data", (chunk) => output.push(chunk)).on("error", (error) => this.fail(error));
  }

  /** Resolves to the error, if there is one. */
  feed(part: Part): Promise<unknown> {
    return new Promise((resolve) => {
      this.fail = resolve;
      if (part !== null) this.stream.write(Buffer.from(part), (error) => resolve(error ?? undefined));
      else if (this.stream.readableEnded) resolve(undefined);
      else this.stream.once("end", () => resolve(undefined)).end();
    });
  }
}

/** The bytes inside a gzip or zstd stream. If it is damaged or cut short, all that could be read comes before the error. */
export async function* decompress(chunks: Chunks, kind: "gzip" | "zstd"): Chunks {
  const output: Uint8Array[] = [];
  let inflater: Inflater | undefined;
  let failure: unknown;
  try {
    for await (const part of kind === "gzip" ? gzipParts(chunks) : zstdParts(chunks)) {
      inflater ??= new Inflater(kind === "gzip" ? createGunzip : createZstdDecompress, output);
      // This part is unpacked on another thread while the last is read.
      const ready = output.splice(0);
      const feeding = inflater.feed(part);
      yield* ready;
      failure = await feeding;
      if (failure !== undefined) break;
      if (part === null) inflater = undefined;
    }
  } catch (error) {
    failure = error;
  }
  yield* output;
  if (failure !== undefined) throw failure;
}
