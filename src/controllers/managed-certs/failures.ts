/** What Google's refusals mean for the runtime. The HTTP status alone does not say: a 403 can be three things. */
import { OutsideError, z } from "../../index.js";

export interface Refusal {
  status: number;
  /** `reason` of a direct error, or `code` of an operation's. */
  codes: string[];
  message: string;
  retryAfterMs?: number | undefined;
}

const envelope = z.object({
  error: z.object({
    message: z.string().optional(),
    errors: z.array(z.object({ reason: z.string().optional() })).optional(),
    details: z.array(z.object({ reason: z.string().optional() })).optional(),
  }),
});

/** `body` need not be Google's: a proxy on the way may answer in HTML. */
export function refusalOf(response: Response, body: unknown): Refusal {
  const { message, errors = [], details = [] } = envelope.safeParse(body).data?.error ?? {};
  const seconds = Number(response.headers.get("retry-after"));
  return {
    status: response.status,
    codes: [...errors, ...details].flatMap(({ reason }) => reason ?? []),
    message: message ?? `HTTP ${response.status}`,
    retryAfterMs: seconds > 0 ? seconds * 1000 : undefined,
  };
}

export class GoogleError extends OutsideError {
  readonly status: number;

  constructor({ status, codes, message, retryAfterMs }: Refusal) {
    const [failure, reason, advice] = meaningOf(status, codes);
    super(failure, advice ? `${message.replace(/\.?\s*$/, ".")} ${advice}` : message, { reason, retryAfterMs });
    this.status = status;
  }
}

function meaningOf(status: number, codes: string[]): [OutsideError["failure"], reason: string, advice?: string] {
  // Direct errors spell a code `rateLimitExceeded`, and operations `RATE_LIMIT_EXCEEDED`.
  const words = codes.map((code) => code.replaceAll("_", "").toLowerCase());
  const says = (part: string) => words.some((word) => word.includes(part));
  if (says("resourceinuse")) return ["in-use", "InUse"];
  if (status === 429 || says("ratelimitexceeded") || says("rateexceeded")) return ["rate-limited", "RateLimited"];
  if (says("quotaexceeded")) {
    return ["final", "QuotaExceeded", "Delete a certificate or raise the quota: a rotation needs one to spare."];
  }
  if (status >= 500 || status === 408 || says("resourcenotready")) return ["transient", "Unavailable"];
  if (status === 401) return ["final", "Unauthenticated", "Renew the operator's Google credentials."];
  if (status === 403) {
    return ["final", "PermissionDenied", "Check that the operator may use SSL certificates in this project."];
  }
  return ["final", "Refused"];
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof GoogleError && error.status === status;
}
