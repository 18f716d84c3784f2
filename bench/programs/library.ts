// usage: library.ts batches|events COUNT FILE
// Reads a file through the library, as a user's program would, and fails unless it has COUNT events.
import process from "node:process";
import { readBatches, readEvents } from "../../lib/mod.ts";

const [way, due, path] = process.argv.slice(2);
let count = 0;
if (way === "batches") for await (const batch of readBatches([path])) count += batch.length;
else for await (const _event of readEvents([path])) count++;
if (count !== Number(due)) throw new Error(`read ${count} events, and ${due} were due`);
console.log(count);
