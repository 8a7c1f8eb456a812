// The choices for a run: the models, the custom agents and the assistants.

import { RemoteData } from "../ui/remote-data.js";
import { api } from "./client.js";

const DEFAULT_GRAPH = "lead_agent";
const ASSISTANT_FIELDS = ["assistant_id", "graph_id", "name", "description", "config", "context"];

export const catalog = new RemoteData(async () => {
  /** @type {[{models: Model[]}, {agents: Agent[]}, Omit<Assistant, "isHosted">[], {hosted: string[]}]} */
  const [{ models }, { agents }, found, { hosted }] = await Promise.all([
    api.get("/api/models"),
    api.get("/api/agents"),
    // Oldest first, which puts each graph's built-in assistant before those that users have saved.
    api.post("/assistants/search", { select: ASSISTANT_FIELDS, sort_by: "created_at", sort_order: "asc", limit: 1000 }),
    api.get("/console/graphs"),
  ]);
  // A hosted graph is one of the project's Python graphs, which run in a worker process.
  const assistants = found.map((assistant) => ({ ...assistant, isHosted: hosted.includes(assistant.graph_id) }));
  const defaultAssistant =
    assistants.find((it) => it.graph_id === DEFAULT_GRAPH) ?? assistants.find((it) => !it.isHosted) ?? assistants[0];
  return { models, agents, assistants, defaultAssistant };
});

/** @param {string | undefined} id */
export const findAssistant = (id) => catalog.value?.assistants.find((it) => it.assistant_id === id);
