// Written by `npm run types`, from the API's own schema.

export interface Composition {
  step_id: number;
  parts: Part[];
}

export interface Context {
  mode: string;
  messages: number;
  images: number;
  estimated_tokens: number;
  tools: string[];
  first: number;
  last: number;
  summary: number;
}

export interface Conversation {
  id: number;
  source: string;
  channel: string;
  channel_kind: string;
  thread_ts: string | null;
  user_id: string;
  title: string;
  created_at: number;
  runs: number;
  tokens: number;
  cost: number | null;
}

export interface ConversationMatch {
  conversation: Conversation;
  run: RunSummary;
}

export interface Delivery {
  id: number;
  conversation_id: number;
  run_id: number | null;
  kind: string;
  status: string;
  error: string;
  text: string;
  created_at: number;
  delivered_at: number | null;
  detail: string;
  answer: string;
  answered_by: string;
  ended: string;
}

export interface Directory {
  team: string;
  url: string;
  names: Record<string, string>;
  people: string[];
  channels: string[];
  tools: string[];
}

export interface Evaluation {
  id: number;
  model: string;
  judge: string;
  created_at: number;
  spent_tokens: number;
  spent_cost: number | null;
  statuses: Record<string, number>;
  verdicts: Record<string, number>;
}

export interface Event {
  id: number;
  conversation_id: number | null;
  run_id: number | null;
  kind: string;
  decision: string;
  reason: string;
  user_id: string;
  channel: string;
  ts: string;
  text: string;
  received_at: number;
  files: string[];
  images: Picture[];
  origin: string;
  note: string;
}

export interface Explanation {
  event: Event | null;
  run: RunSummary | null;
  deliveries: Delivery[];
  open_ask: string;
  open_job: string;
  verdict: string;
}

export interface Figures {
  steps: number;
  tool_calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  seconds: number;
}

export interface Health {
  ok: boolean;
  problem: string;
}

export interface Interval {
  count: number;
  failed: number;
  mean_seconds: number | null;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  cost: number | null;
  start: number;
  end: number;
  p50: number | null;
  p95: number | null;
  p99: number | null;
}

export interface ModelCall {
  kind: "model";
  id: number;
  model: string;
  api: string;
  finish: string;
  error: string;
  cached_tokens: number;
  reasoning_tokens: number;
  reply: string;
  calls: StepsCall[] | null;
  reasoning: string;
}

export interface Node {
  id: string;
  started_at: number;
  seen_at: number;
  slack: boolean;
  transport: string;
  version: string;
  active_runs: number;
}

export interface Outcome {
  steps: number;
  tool_calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  seconds: number;
  model: string;
  answer: string;
  error: string;
  calls: EvaluationsCall[];
}

export interface Overview {
  total: Interval;
  step: number;
  series: Interval[];
  models: OverviewShare[];
  tools: OverviewShare[];
  people: OverviewShare[];
  channels: OverviewShare[];
  liked: number;
  disliked: number;
}

export interface Pair {
  run_id: number;
  channel: string;
  question: string;
  status: "pending" | "answered" | "failed" | "diverged" | "removed";
  reason: string;
  original: Outcome;
  replay: Outcome | null;
  verdict: "" | "better" | "same" | "worse" | "unclear";
  verdict_reason: string;
  feedback: Vote[];
}

export interface Part {
  kind: "system" | "tools" | "summary" | "thread" | "replies" | "results" | "images";
  name: string;
  tokens: number;
}

export interface Pause {
  kind: "pause";
  id: number;
  reason: string;
}

export interface Picture {
  sha: string;
  mime: string;
}

export interface Prompt {
  system: string;
  tools: string[];
  messages: Said[];
  parts: Part[];
}

export interface RatedRun {
  vote: Vote;
  run: RunSummary;
}

export interface Run {
  id: number;
  conversation_id: number;
  status: "running" | "waiting" | "answered" | "failed" | "stopped";
  user_id: string;
  channel: string;
  question: string;
  answer: string;
  error: string;
  model: string;
  steps: number;
  tool_calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  started_at: number;
  finished_at: number | null;
  waited: number;
  retry_at: number | null;
  files: string[];
  origin: string;
  agent: string;
  error_kind: string;
  traceback: string;
  context: Context;
}

export interface RunSummary {
  id: number;
  conversation_id: number;
  status: "running" | "waiting" | "answered" | "failed" | "stopped";
  user_id: string;
  channel: string;
  question: string;
  answer: string;
  error: string;
  model: string;
  steps: number;
  tool_calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  started_at: number;
  finished_at: number | null;
  waited: number;
  retry_at: number | null;
  files: string[];
  origin: string;
}

export interface Said {
  role: string;
  text: string;
  calls: StepsCall[];
  images: number;
}

export interface Status {
  ok: boolean;
  problem: string;
  database: string;
  nodes: Node[];
  running: number;
  waiting: number;
  refused: number;
  failed_deliveries: number;
  failed_jobs: number;
}

export interface Table {
  id: string;
  title: string;
  about: string;
  when_empty: string;
  rows: Record<string, unknown>[];
}

export interface Thread {
  conversation: Conversation;
  events: Event[];
  deliveries: Delivery[];
  runs: RunSummary[];
  summary: string;
  more: boolean;
}

export interface ToolCall {
  kind: "tool";
  id: number;
  arguments: string;
  result: string;
  preview: string | null;
  details: Record<string, unknown>;
  images: Picture[] | null;
}

export interface Topic {
  id: string;
  title: string;
  about: string;
  when_empty: string;
}

export interface Totals {
  evaluation: Evaluation;
  original: Figures;
  replay: Figures;
  answered: EvaluationsShare;
  at_least_as_good: EvaluationsShare;
  wins: EvaluationsShare;
}

export interface Trace {
  run: Run;
  conversation: Conversation;
  steps: TraceStep[];
  skills: string[];
  events: Event[];
  deliveries: Delivery[];
  feedback: Vote[];
  previous_id: number | null;
  next_id: number | null;
  now: number;
}

export interface TraceStep {
  kind: "model" | "tool" | "wait" | "pause";
  id: number;
  parent_id: number | null;
  name: string;
  label: string;
  status: string;
  awaits: "" | "question" | "asker" | "consent" | "admin";
  started_at: number;
  finished_at: number | null;
  seconds: number;
  first_token_at: number | null;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  cost: number | null;
}

export interface Vote {
  run_id: number;
  user_id: string;
  score: number;
  comment: string;
  correction: string;
  created_at: number;
}

export interface Wait {
  kind: "wait";
  id: number;
  title: string;
  detail: string;
  options: string[];
  answer: string;
  answered_by: string;
}

export interface EvaluationsCall {
  name: string;
  label: string;
  replayed: "" | "recorded" | "sandbox" | "not made";
}

export interface EvaluationsShare {
  count: number;
  total: number;
  low: number;
  high: number;
}

export interface OverviewShare {
  count: number;
  failed: number;
  mean_seconds: number | null;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  cost: number | null;
  name: string;
}

export interface StepsCall {
  name: string;
  arguments: string;
}
