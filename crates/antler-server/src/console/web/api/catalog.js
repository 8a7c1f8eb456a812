// The choices for a run: the models, the custom agents, and the server's built-in assistant.

import { RemoteData } from "../ui/remote-data.js";
import { api } from "./client.js";

const DEFAULT_GRAPH = "lead_agent";

export const catalog = new RemoteData(async () => {
  /** @type {[{models: Model[]}, {agents: Agent[]}, {graph_id: string}[]]} */
  const [{ models }, { agents }, assistants] = await Promise.all([
    api.get("/api/models"),
    api.get("/api/agents"),
    api.post("/assistants/search", { metadata: { created_by: "system" }, select: ["graph_id"], limit: 1000 }),
  ]);
  const graphs = assistants.map((assistant) => assistant.graph_id);
  return { models, agents, assistant: graphs.includes(DEFAULT_GRAPH) ? DEFAULT_GRAPH : graphs[0] };
});
