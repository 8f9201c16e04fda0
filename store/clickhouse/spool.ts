import { randomUUID } from 'node:crypto';
import { open, rm, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';

const HELD_CHARACTERS = 4 << 20;

/** The file has no name from the start, so no crash leaves it behind. */
async function namelessFile(folder: string): Promise<FileHandle> {
  const path = join(folder, `trueup-${randomUUID()}.spool`);
  const file = await open(path, 'wx+', 0o600);
  await rm(path);
  return file;
}

/** Takes all the pieces before it gives the first, so their maker never waits for the reader. A long text goes by way of a file. */
export async function* spooled(pieces: AsyncIterable<string>, folder: string): AsyncGenerator<string> {
  const held: string[] = [];
  let length = 0;
  let file: FileHandle | undefined;
  try {
    for await (const piece of pieces) {
      if ((length += piece.length) <= HELD_CHARACTERS) held.push(piece);
      else await (file ??= await namelessFile(folder)).appendFile(piece);
    }
    yield* held;
    if (file) yield* file.createReadStream({ start: 0, encoding: 'utf8', autoClose: false, highWaterMark: 1 << 18 });
  } finally {
    await file?.close();
  }
}
