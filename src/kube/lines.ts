const NEWLINE = 0x0a;

/**
 * Cuts a byte stream into non-empty lines, in linear time. It splits before it decodes: no multi-byte character
 * holds a newline byte, so chunks may end anywhere. A last line with no newline was cut short, and is never emitted.
 */
export function lineSplitter(onLine: (line: string) => void): (chunk: Buffer) => void {
  let unfinished: Buffer[] = [];
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      let line: string;
      if (unfinished.length === 0) line = chunk.toString("utf8", start, end);
      else {
        unfinished.push(chunk.subarray(start, end));
        line = Buffer.concat(unfinished).toString();
        unfinished = [];
      }
      start = end + 1;
      if (line) onLine(line);
    }
    if (start < chunk.length) unfinished.push(chunk.subarray(start));
  };
}
