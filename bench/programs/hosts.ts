// usage: hosts.ts FILE
// What the controller does with clush's output: decode it, merge it by time, and print it in colour.
import { Buffer } from "node:buffer";
import { openSync, readSync } from "node:fs";
import process from "node:process";
import { clushDecoder, HostMerge } from "../../lib/cluster/host_stream.ts";
import { writeAll } from "../../lib/host/files.ts";
import { Bytes, createRenderer } from "../../lib/mod.ts";

/** The most that one read of a pipe gives. */
const CHUNK = 1 << 16;

const renderer = await createRenderer("pretty", { color: true });
const output = new Bytes();
const merge = new HostMerge((batch) => {
  renderer.render(batch, output);
  writeAll(1, output.filled());
  output.length = 0;
});
const decoder = clushDecoder((host, text) => {
  throw new Error(`${host} sent something that is not an event: ${text}`);
});

const fd = openSync(process.argv[2], "r");
const chunk = Buffer.alloc(CHUNK);
// As in a flood, nothing is released by its age, so the merge holds as much as it ever does.
for (let size = readSync(fd, chunk); size > 0; size = readSync(fd, chunk))
  merge.add(decoder.push(chunk.subarray(0, size), true));
merge.release(true);
