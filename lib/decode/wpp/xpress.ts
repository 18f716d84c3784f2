/**
 * Unpacks plain LZ77 XPRESS (MS-XCA) until `output` is full, and returns how much of it was filled. Damaged input
 * fills less.
 */
export function unpackXpress(input: Uint8Array, output: Uint8Array): number {
  let read = 0;
  let written = 0;
  let flags = 0;
  let flagsLeft = 0;
  /** Lengths share a byte in pairs. This is where the byte is whose high half is still unused. */
  let sharedByte = -1;
  const u16 = (): number => input[read++] | (input[read++] << 8);

  while (written < output.length && read < input.length) {
    if (flagsLeft === 0) {
      flags = u16() | (u16() << 16);
      flagsLeft = 32;
      continue;
    }
    if (((flags >>> --flagsLeft) & 1) === 0) {
      output[written++] = input[read++];
      continue;
    }
    const match = u16();
    const distance = (match >> 3) + 1;
    let length = match & 7;
    if (length === 7) {
      const first = sharedByte < 0;
      length += first ? input[read] & 0xf : input[sharedByte] >> 4;
      sharedByte = first ? read++ : -1;
      if (length === 7 + 15) length += input[read++];
      if (length === 7 + 15 + 255) length = u16() || u16() + u16() * 0x10000;
    }
    if (distance > written || read > input.length) break;
    // One at a time, since the source may overlap what is being written.
    for (const end = Math.min(output.length, written + length + 3); written < end; written++) {
      output[written] = output[written - distance];
    }
  }
  return written;
}
