import type { Reply } from "../server.js";

/** An error as ngrok's API gives it. */
export class NgrokError extends Error {
  override readonly name = "NgrokError";

  constructor(
    readonly status: number,
    /** The number in `ERR_NGROK_…`. */
    readonly code: number,
    message: string,
  ) {
    super(message);
  }

  get reply(): Reply {
    const { status, code, message } = this;
    const details = { operation_id: "op_simulated" };
    return { status, body: { error_code: `ERR_NGROK_${code}`, status_code: status, msg: message, details } };
  }
}
