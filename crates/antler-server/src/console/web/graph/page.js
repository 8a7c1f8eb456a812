// A thread of a project's own graph: the graph's diagram, beside the thread's steps and the form for a new run.

import { api } from "../api/client.js";
import { autoScroll, scrollToEnd } from "../chat/auto-scroll.js";
import { LatestTimeline } from "../inspect/latest-timeline.js";
import { href } from "../shell/router.js";
import { menuButton } from "../shell/sidebar.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { emptyState, errorBox, spinner } from "../ui/widgets.js";
import { Diagram } from "./diagram.js";
import { RunForm } from "./run-form.js";
import { nodeMarks, statusView } from "./status.js";
import { stepsView } from "./steps.js";
import { GraphThread } from "./thread.js";

export class GraphPage {
  #assistant;
  #thread;
  #timeline;
  /** @type {RemoteData<{diagram: Diagram, form: RunForm}>} */
  #graph;

  /** @param {Assistant} assistant @param {string} [id] Omitted for a new thread. */
  constructor(assistant, id) {
    this.#assistant = assistant;
    this.#thread = new GraphThread(id, assistant.assistant_id, () => this.#graph.value?.form.options ?? {});
    this.#timeline = new LatestTimeline(this.#thread);
    this.#graph = new RemoteData(() => this.#loadGraph());
  }

  get id() {
    return this.#thread.id;
  }

  get title() {
    return this.#assistant.name;
  }

  close() {
    this.#thread.close();
  }

  view() {
    const { phase, error, run } = this.#thread;
    const newThread = { href: href("assistants", this.#assistant.assistant_id) };
    return h(
      "div.page",
      { key: this.id },
      h(
        "header.bar",
        menuButton(),
        h("h1.clipped", this.title),
        phase !== "new" && h("a.button", newThread, icon("plus"), "New thread"),
      ),
      error && errorBox(error),
      // The graph is loaded again for each run, because `antler serve --reload` may have changed it.
      phase === "missing"
        ? emptyState("There is no such thread.")
        : this.#graph.show((it) => this.#body(it), run?.run_id),
    );
  }

  /** @param {{diagram: Diagram, form: RunForm}} graph */
  #body({ diagram, form }) {
    const thread = this.#thread;
    const contents = {
      new: () => emptyState(this.#assistant.description ?? "Give the graph its input to start a thread."),
      loading: () => h("div.loading", spinner()),
      open: () => [stepsView(thread, diagram.nodeNames), this.#timeline.view(), statusView(thread, form)],
      missing: () => null,
    };
    return h(
      "div.graph",
      h("section.graph-picture", { "aria-label": "Graph", tabindex: 0 }, diagram.view(nodeMarks(thread))),
      h(
        "div.graph-thread",
        h(
          "section.transcript",
          { "aria-label": "Steps", tabindex: 0, mounted: autoScroll },
          h("div.column", contents[thread.phase]),
        ),
        h("div.dock.column", { onsubmit: scrollToEnd }, form.view()),
      ),
    );
  }

  async #loadGraph() {
    const id = this.#assistant.assistant_id;
    /** @type {[GraphDrawing, GraphSchemas]} */
    const [drawing, schemas] = await Promise.all([
      api.get(`/assistants/${id}/graph?xray=true`),
      api.get(`/assistants/${id}/schemas`),
    ]);
    const diagram = new Diagram(drawing);
    return { diagram, form: new RunForm(this.#thread, id, schemas, diagram.nodeNames) };
  }
}
