/**
 * Just enough SPDY/3.1 to answer client-go's exec, which the API server also uses on behalf of WebSocket clients.
 * Header blocks are never read: client-go opens its streams in a fixed order, and that tells them apart.
 */
import type { Duplex } from "node:stream";
import { constants, deflateRawSync } from "node:zlib";

const CONTROL = 0x8003;
const [SYN_STREAM, SYN_REPLY, PING, GOAWAY] = [1, 2, 6, 7];
const FIN = 1;
const HEADER_BYTES = 8;
const MAX_DATA_BYTES = 1 << 16;

/** All header blocks of a connection form one zlib stream, so only the first carries the zlib header. */
const ZLIB_HEADER = Buffer.from([0x78, 0x01]);
const NO_HEADERS = deflateRawSync(Buffer.alloc(4), { finishFlush: constants.Z_SYNC_FLUSH });

function frame(firstWord: number, flags: number, payload: Buffer): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(firstWord);
  header.writeUInt8(flags, 4);
  header.writeUIntBE(payload.length, 5, 3);
  return Buffer.concat([header, payload]);
}

function controlFrame(type: number, ...payload: Buffer[]): Buffer {
  return frame(CONTROL * 0x10000 + type, 0, Buffer.concat(payload));
}

/** Accepts one stream for each of `contents`, then sends each its text and closes it. What the client sends is dropped. */
export function answerStreams(socket: Duplex, head: Buffer, contents: readonly string[]): void {
  const streams: number[] = [];

  function accept(id: Buffer): void {
    socket.write(controlFrame(SYN_REPLY, id, ...(streams.length === 0 ? [ZLIB_HEADER] : []), NO_HEADERS));
    if (streams.push(id.readUInt32BE()) !== contents.length) return;
    for (const [index, stream] of streams.entries()) {
      const data = Buffer.from(contents[index] ?? "");
      for (let at = 0; at < data.length; at += MAX_DATA_BYTES) {
        socket.write(frame(stream, 0, data.subarray(at, at + MAX_DATA_BYTES)));
      }
      socket.write(frame(stream, FIN, Buffer.alloc(0)));
    }
  }

  let unread = Buffer.alloc(0);
  function receive(chunk: Buffer): void {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + unread.readUIntBE(5, 3);
      if (unread.length < end) return;
      const type = unread.readUInt16BE() === CONTROL ? unread.readUInt16BE(2) : undefined;
      const payload = unread.subarray(HEADER_BYTES, end);
      unread = unread.subarray(end);
      if (type === SYN_STREAM && payload.length >= 4) accept(payload.subarray(0, 4));
      else if (type === PING) socket.write(controlFrame(PING, payload));
      else if (type === GOAWAY) socket.end();
    }
  }
  receive(head);
  socket.on("data", receive).on("end", () => socket.end());
}
