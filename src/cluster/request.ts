import { request } from "node:https";
import { text } from "node:stream/consumers";
import type { Connection } from "../kube/api.js";

/** One GET, or a POST of `body`, with no discovery and no retry. Resolves to the text of a successful answer. */
export async function requestOnce(
  connection: Connection,
  path: string,
  timeoutMs: number,
  body?: object,
): Promise<string> {
  const { cert, key } = await connection.credentials();
  const options = {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json" },
    ca: connection.ca,
    cert,
    key,
    agent: false,
    signal: AbortSignal.timeout(timeoutMs),
  };
  return new Promise((resolve, reject) => {
    request(connection.server + path, options, (response) => {
      const status = response.statusCode ?? 0;
      text(response).then(
        (answer) => (status < 300 ? resolve(answer) : reject(new Error(`${path} answered ${status}: ${answer}`))),
        reject,
      );
    })
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
}
