// Chooses a thread's page: `ThreadPage` for the built-in agent, or `GraphPage` for a project's own graph.

import { catalog, findAssistant } from "../api/catalog.js";
import { api } from "../api/client.js";
import { GraphPage } from "../graph/page.js";
import { ThreadPage } from "../thread/page.js";
import { h } from "../ui/dom.js";
import { RemoteData } from "../ui/remote-data.js";
import { menuButton } from "./sidebar.js";

/** The placeholder page that is shown until the thread's graph is known. */
export class ThreadLoader {
  title = "Loading";
  #isClosed = false;
  #loading;

  /**
   * @param {string[]} route
   * @param {Promise<void>} catalogReloaded
   * @param {(page: ThreadPage | GraphPage) => void} open
   */
  constructor([section, id], catalogReloaded, open) {
    const threadId = section === "threads" ? id : undefined;
    const assistantId = section === "assistants" ? id : undefined;
    this.#loading = new RemoteData(async () => {
      if (!catalog.value || (assistantId && !findAssistant(assistantId))) await catalogReloaded;
      const assistant = await (threadId ? hostedAssistantOf(threadId) : chosenAssistant(assistantId));
      if (!this.#isClosed) open(assistant?.isHosted ? new GraphPage(assistant, threadId) : new ThreadPage(threadId));
    });
    this.#loading.reload();
  }

  close() {
    this.#isClosed = true;
  }

  view() {
    return h(
      "div.page",
      h("header.bar", menuButton()),
      this.#loading.show(() => null),
    );
  }
}

/** @param {string | undefined} id */
const chosenAssistant = (id) => findAssistant(id) ?? catalog.value?.defaultAssistant;

/**
 * The assistant that last ran on a thread, if its graph is the project's own. If the project has such graphs and the
 * thread names no graph, returns the default assistant.
 * @param {string} threadId
 */
async function hostedAssistantOf(threadId) {
  const { assistants = [], defaultAssistant } = catalog.value ?? {};
  const hosted = assistants.filter((it) => it.isHosted);
  if (!hosted.length) return undefined;
  /** @type {{metadata: {graph_id?: string, assistant_id?: string}}[]} */
  const found = await api.post("/threads/search", { ids: [threadId], select: ["metadata"] }).catch((error) => {
    // The id is malformed. The thread's page says that there is no such thread.
    if (error.status === 422) return [];
    throw error;
  });
  const { graph_id, assistant_id } = found[0]?.metadata ?? {};
  if (!graph_id) return defaultAssistant;
  const graphAssistants = hosted.filter((it) => it.graph_id === graph_id);
  return graphAssistants.find((it) => it.assistant_id === assistant_id) ?? graphAssistants[0];
}
