// Generated from the API's description by `npm run types`. Don't edit it.

export interface LiveRun {
  id: number;
  workflow: number | null;
  status: string;
  cancelling: boolean;
  sandbox: boolean | null;
  started: number | null;
  seconds: number | null;
  obstacle: string;
  ahead: number;
  cause: Cause | null;
  warnings: string[];
  plan: PlanSummary | null;
  done: number;
  total: number;
  bytes_read: number;
  bytes_reused: number;
  bytes_unmerged: number;
  jobs: LiveJob[];
  outputs: OutputOut[];
  deliveries: DeliveryOut[];
  may_redeliver: boolean;
  tasks: Attempt[];
  max_tasks: number;
  log: Printed[];
}
export interface Cause {
  text: string;
  hint: string;
  job: string | null;
}
export interface PlanSummary {
  stages: StageSummary[];
  jobs: {
    [k: string]: JobSummary;
  };
  reasons: Reason[];
  bytes_read: number;
  bytes_unmerged: number;
}
export interface StageSummary {
  id: number;
  kind: "scan" | "read" | "reduce";
  source: string;
  jobs: string[];
  loop: string | null;
  once: boolean;
  bytes: number;
  text: string;
}
export interface JobSummary {
  from: string[];
  join: string[];
  after: string[];
  loop: boolean;
  outputs: string[];
}
export interface Reason {
  pass: string;
  jobs: string[];
  applied: boolean;
  text: string;
}
export interface LiveJob {
  name: string;
  status: string;
  fraction: number;
  counters: {
    [k: string]: {
      [k: string]: string;
    };
  };
  rounds: {
    [k: string]: string;
  }[];
  link: string | null;
  error: string | null;
  reused: boolean | null;
  bytes_reused: number | null;
  why_run: string | null;
  seconds: number | null;
  shuffled: {
    [k: string]: number;
  } | null;
  checks: CheckReport[];
  bad_records: BadRecordGroup[];
}
export interface CheckReport {
  name: string;
  job: string;
  step: number;
  status: "passed" | "warned" | "failed";
  rows: number;
  offending: number;
  message: string;
  output: string | null;
}
/**
 * Bad records whose reasons differ only in the value that they quote.
 */
export interface BadRecordGroup {
  reason: string;
  count: number;
  examples: string[];
}
export interface OutputOut {
  name: string;
  job: string;
  format: string;
  rows: number;
  bytes: number;
  /**
   * Whether it holds bad records, or a check's offenders
   */
  rejects: boolean;
  /**
   * As xlsx, it downloads as this whole workbook
   */
  workbook: string | null;
  columns: Column[];
  download_url: string;
}
export interface Column {
  name: string;
  type: string;
}
export interface DeliveryOut {
  output: string;
  /**
   * The output's `to`, with its parameters filled in
   */
  to: {
    [k: string]: unknown;
  };
  /**
   * The same, in words
   */
  where: string;
  status: string;
  error: string | null;
}
export interface Attempt {
  id: number;
  stage: number;
  number: number;
  jobs: string;
  round: number | null;
  attempt: number;
  worker: string;
  started: number;
  ended: number;
  bytes: number;
  outcome: string;
}
export interface Printed {
  id: number;
  job: string;
  text: string;
}
