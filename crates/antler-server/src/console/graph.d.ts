// The response fields that the console reads for a project's own Python graphs.

interface GraphDrawing {
  nodes: { id: string }[];
  edges: { source: string; target: string; conditional?: boolean; data?: unknown }[];
}

interface JsonSchema {
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  anyOf?: JsonSchema[];
  enum?: unknown[];
  description?: string;
  default?: unknown;
}

interface GraphSchemas {
  input_schema: JsonSchema | null;
  state_schema: JsonSchema | null;
  context_schema: JsonSchema | null;
}

interface GraphInterrupt {
  id: string;
  value: unknown;
}

interface GraphTask {
  id: string;
  name: string;
  error?: unknown;
  result?: unknown;
  interrupts?: GraphInterrupt[];
}

/** A checkpoint, with the state that it holds. */
interface GraphState {
  checkpoint_id: string;
  parent_checkpoint_id: string | null;
  created_at: string;
  /** An object, unless the graph is an `@entrypoint`. */
  values: unknown;
  next: string[];
  /** The tasks of the step that follows. */
  tasks: GraphTask[];
  metadata: { source: Checkpoint["source"] };
}
