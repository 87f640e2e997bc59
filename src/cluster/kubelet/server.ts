/** The Node's port, to which the API server passes `pods/exec` and `pods/log`. Nothing is ever run. */
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { messageOf } from "../../kube/errors.js";
import type { KeyPair } from "../credentials.js";
import type { ContainerRef, ExecReply, ExecRequest, KubeletOptions } from "../types.js";
import { answerStreams } from "./spdy.js";
import { NODE_ADDRESS } from "./status.js";

export interface KubeletServer {
  readonly port: number;
  close(): void;
}

/** What goes out on each of the exec protocol's channels. */
type ExecOutput = { stdout: string; stderr: string; status: string };

const PROTOCOL = "v4.channel.k8s.io";
const WEBSOCKET_CHANNELS = { stdout: 1, stderr: 2, status: 3 } as const;

export async function serveKubelet(tls: KeyPair & { ca: string }, options: KubeletOptions): Promise<KubeletServer> {
  const webSockets = new WebSocketServer({
    noServer: true,
    handleProtocols: (offered) => offered.has(PROTOCOL) && PROTOCOL,
  });
  const sockets = new Set<Duplex>();
  const server = createServer({ ...tls, requestCert: true, rejectUnauthorized: true }, (request, response) => {
    answerLogs(request, response, options).catch((error) => response.writeHead(500).end(messageOf(error)));
  });
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    answerExec(request, socket, head).catch(() => socket.destroy());
  });

  async function answerExec(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { action, container, query } = parse(request);
    if (action !== "exec") return void socket.end("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
    const output = await execOutput({ ...container, command: query.getAll("command") }, options);
    const wants = (flag: string) => query.get(flag) === "1";
    if (wants("tty")) output.stdout += output.stderr;
    const asked = { stdout: wants("output"), stderr: wants("error") && !wants("tty"), status: true };

    if (request.headers.upgrade?.toLowerCase() === "websocket") {
      return webSockets.handleUpgrade(request, socket, head, (client) => {
        client.on("error", () => client.terminate());
        for (const name of ["stdout", "stderr", "status"] as const) {
          if (asked[name]) client.send(Buffer.concat([Buffer.of(WEBSOCKET_CHANNELS[name]), Buffer.from(output[name])]));
        }
        client.close(1000);
      });
    }
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: ${PROTOCOL}\r\n\r\n`,
    );
    // In the order that client-go opens them: error, stdin, stdout, stderr, resize.
    const streams = [
      output.status,
      wants("input") && "",
      asked.stdout && output.stdout,
      asked.stderr && output.stderr,
      wants("tty") && "",
    ];
    answerStreams(
      socket,
      head,
      streams.filter((content) => content !== false),
    );
  }

  await once(server.listen(0, NODE_ADDRESS), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

function parse(request: IncomingMessage): { action: string; container: ContainerRef; query: URLSearchParams } {
  const url = new URL(request.url ?? "/", `https://${NODE_ADDRESS}`);
  const [, action = "", namespace = "", pod = "", container = ""] = url.pathname.split("/");
  return { action, container: { namespace, pod, container }, query: url.searchParams };
}

async function answerLogs(
  request: IncomingMessage,
  response: ServerResponse,
  { logs = "" }: KubeletOptions,
): Promise<void> {
  const { action, container, query } = parse(request);
  if (action !== "containerLogs")
    return void response.writeHead(404).end("The kubelet stand-in serves only exec and logs.");
  const lines = (typeof logs === "string" ? logs : await logs(container)).split(/(?<=\n)/);
  const skipped = Math.max(0, lines.length - Number(query.get("tailLines") ?? lines.length));
  response.writeHead(200, { "content-type": "text/plain" }).end(lines.slice(skipped).join(""));
}

async function execOutput(request: ExecRequest, { exec = "" }: KubeletOptions): Promise<ExecOutput> {
  const failure = (fields: object) => JSON.stringify({ metadata: {}, status: "Failure", ...fields });
  let reply: string | ExecReply;
  try {
    reply = typeof exec === "function" ? await exec(request) : exec;
  } catch (error) {
    return {
      stdout: "",
      stderr: "",
      status: failure({ message: `The configured exec reply threw: ${messageOf(error)}` }),
    };
  }
  const { stdout = "", stderr = "", exitCode = 0 } = typeof reply === "string" ? { stdout: reply } : reply;
  if (exitCode === 0) return { stdout, stderr, status: JSON.stringify({ metadata: {}, status: "Success" }) };
  const status = failure({
    reason: "NonZeroExitCode",
    message: `command terminated with non-zero exit code: ${exitCode}`,
    details: { causes: [{ reason: "ExitCode", message: String(exitCode) }] },
  });
  return { stdout, stderr, status };
}
