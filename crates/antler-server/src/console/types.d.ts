// The fields of the API's responses that the console reads. docs/api.md and /openapi.json describe all fields.

type Json = Record<string, unknown>;

interface ToolCall {
  id: string;
  name: string;
  /** A string while the model is still writing the arguments, or if they are not valid JSON. */
  args: Json | string;
}

interface TokenCount {
  input_tokens: number;
  output_tokens: number;
}

interface Message {
  id: string;
  type: "human" | "ai" | "tool" | "system" | "remove" | "AIMessageChunk";
  content: string | (string | { type: string; text?: string })[];
  name?: string | null;
  additional_kwargs?: { reasoning_content?: string; files?: Upload[] };
  response_metadata?: { finish_reason?: string; model_name?: string };
  usage_metadata?: TokenCount | null;
  tool_calls?: ToolCall[];
  invalid_tool_calls?: ToolCall[];
  tool_call_chunks?: { index: number; id: string | null; name: string | null; args: string }[];
  chunk_position?: "last" | null;
  tool_call_id?: string;
  status?: "success" | "error";
}

interface Upload {
  filename: string;
  size: number;
  path: string;
  /** The path of the Markdown copy, if the upload is a document that the server converted. */
  markdown_path?: string;
}

interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

interface State {
  messages?: Message[];
  title?: string;
  todos?: Todo[];
  artifacts?: string[];
}

interface Interrupt {
  id: string;
  value: {
    action_requests?: { name: string; args: Json }[];
    review_configs?: { action_name: string; allowed_decisions: string[] }[];
    error?: string;
  } | null;
}

interface Snapshot {
  values: State;
  next: string[];
  interrupts: Interrupt[];
}

interface Checkpoint {
  checkpoint_id: string;
  parent_checkpoint_id: string | null;
  run_id: string | null;
  created_at: string;
  source: "input" | "loop" | "update" | "fork";
  step: number;
  next: string[];
  messages: { id: string; type: Message["type"]; excerpt: string }[];
}

interface ThreadSummary {
  thread_id: string;
  status: "idle" | "busy" | "interrupted" | "error";
  updated_at: string;
  state_updated_at: string;
}

interface Usage extends TokenCount {
  calls: number;
  cached_tokens: number;
  cost?: Record<string, number>;
}

interface Run {
  run_id: string;
  assistant_id: string;
  status: "pending" | "running" | "success" | "error" | "interrupted";
  created_at: string;
  updated_at: string;
  kwargs: {
    input: { messages?: unknown } | null;
    checkpoint_id: string | null;
    config: { configurable?: Json };
    context: Json;
    stream_mode: string[];
    resumable: boolean;
  };
  error?: { error: string; message: string; traceback?: string };
  stop_reason?: "approval" | "interrupt" | "breakpoint" | "budget_exhausted" | "loop_detected";
  usage?: Usage & { breakdown: (Usage & { model: string; caller: string })[] };
}

interface Span {
  id: number;
  parent_id?: number;
  kind: "delay" | "queue" | "restart" | "setup" | "node" | "model" | "tool";
  name?: string;
  started_at: string;
  ended_at?: string;
  outcome?: "success" | "error" | "rejected" | "interrupted" | "cancelled" | "cut_off" | "unknown";
  error?: string;
  purpose?: string;
  input_tokens?: number;
  output_tokens?: number;
  retries?: Retry[];
  partial_text?: string;
  tool_call_id?: string;
  description?: string;
  exit_code?: number;
}

interface Retry {
  failed_at: string;
  error: string;
  wait_ms: number;
  fallback?: string;
}

interface RunEvent {
  name: string;
  /** When the event happened, in milliseconds since 1970. */
  at: number;
  data: unknown;
}

interface Model {
  name: string;
  display_name: string | null;
  supports_thinking: boolean;
}

interface Agent {
  name: string;
  description: string;
  model: string | null;
  thinking_enabled: boolean | null;
  soul: string | null;
}

interface Assistant {
  assistant_id: string;
  graph_id: string;
  name: string;
  description: string | null;
  config: { configurable?: Json };
  context: Json;
  /** Whether its graph is the project's own, in Python. The console adds this field. */
  isHosted: boolean;
}

interface Skill {
  name: string;
  description: string;
  category: string;
  enabled: boolean;
  personal?: boolean;
  error?: string;
  unmet_needs?: string;
}

interface McpStatus {
  status: "disabled" | "connecting" | "connected" | "failed";
  error: string | null;
  tools: Json;
}

interface Fact {
  id: string;
  content: string;
  category: string;
  confidence: number;
}

interface MemoryStatus {
  config: { enabled: boolean };
  last_error: string | null;
  data: {
    user: Record<string, { summary?: string }>;
    history: Record<string, { summary?: string }>;
    facts: Fact[];
  };
}

/** A user's limits. Null means unlimited. */
interface Quota {
  max_live_runs: number | null;
  max_tokens_per_day: number | null;
  max_cost_per_day: number | null;
  max_disk_bytes: number | null;
}

interface Cron {
  cron_id: string;
  schedule: string;
  timezone: string | null;
  enabled: boolean;
  next_run_date: string | null;
  on_run_completed: "keep" | "delete" | null;
  payload: { input?: { messages?: unknown } | null };
}

// TypeScript's DOM library does not declare the Trusted Types API yet.
declare const trustedTypes:
  | { createPolicy(name: string, rules: { createHTML(html: string): string }): { createHTML(html: string): string } }
  | undefined;

interface SignedInUser {
  id: string;
  email: string;
  system_role: "admin" | "user";
  needs_setup: boolean;
  oauth_provider: string | null;
}

interface SignInMethods {
  keys: boolean;
  passwords: boolean;
  needs_setup: boolean;
  registration_enabled: boolean;
  providers: { id: string; display_name: string }[];
}
