// A graph's diagram, which highlights the nodes that are running, are next, or have failed.

import { h } from "../ui/dom.js";
import { END, layOut, NODE_HEIGHT, START } from "./layout.js";

/** @import { Edge, Route, Vertex } from "./layout.js" */

/** @typedef {Partial<Record<"running" | "failed" | "next", string[]>>} Marks The names of the nodes in each state. */

/** The width of a character in the diagram's monospace font. */
const CHAR_WIDTH = 7.9;
const NODE_PADDING = 14;
const ARROW_LENGTH = 7;
const LOOP_WIDTH = 30;

const TERMINAL_LABELS = new Map([
  [START, "start"],
  [END, "end"],
]);
const nodeLabel = (/** @type {string} */ id) => TERMINAL_LABELS.get(id) ?? id;
const edgeLabel = (/** @type {Edge} */ edge) => (typeof edge.data === "string" ? edge.data : "");

export class Diagram {
  #layout;

  /** @param {GraphDrawing} drawing */
  constructor(drawing) {
    this.#layout = layOut(
      drawing,
      (id) => nodeLabel(id).length * CHAR_WIDTH + 2 * NODE_PADDING,
      (edge) => edgeLabel(edge).length * CHAR_WIDTH,
    );
    const topLevelNames = new Set(drawing.nodes.map(({ id }) => id.replace(/:.*/s, "")));
    /** The names of the top-level nodes. A subgraph counts as one, although it is drawn as `subgraph:node` nodes. */
    this.nodeNames = [...topLevelNames].filter((name) => !TERMINAL_LABELS.has(name));
  }

  /** @param {Marks} marks */
  view(marks) {
    const { nodes, routes, width, height } = this.#layout;
    const description = routes.map(({ edge }) => `${nodeLabel(edge.source)} to ${nodeLabel(edge.target)}`).join(", ");
    return h(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": description },
      h("g", { memo: [routes] }, () => routes.map(edgeView)),
      [...nodes].map(([id, vertex]) => nodeView(id, vertex, markOf(id, marks))),
    );
  }
}

/**
 * The state of a node. If `marks` lists a subgraph under a state, all of the subgraph's nodes have that state. If it
 * also lists some of those nodes there, only they have it.
 * @param {string} id
 * @param {Marks} marks
 */
function markOf(id, marks) {
  const isWithin = (/** @type {string} */ inner, /** @type {string} */ outer) => inner.startsWith(`${outer}:`);
  /** @param {string[]} names */
  const includesNode = (names) => {
    const wholeSubgraphs = names.filter((name) => !names.some((other) => isWithin(other, name)));
    return names.includes(id) || wholeSubgraphs.some((subgraph) => isWithin(id, subgraph));
  };
  return Object.entries(marks).find(([, names]) => includesNode(names))?.[0];
}

/** @param {string} id @param {Vertex} vertex @param {string | undefined} mark */
function nodeView(id, { x, y, width }, mark) {
  const isTerminal = TERMINAL_LABELS.has(id);
  const box = { x: x - width / 2, y: y - NODE_HEIGHT / 2, width, height: NODE_HEIGHT };
  // The key includes the mark, so a change of mark recreates the element, and `mounted` scrolls it into view.
  const mounted = (/** @type {Element} */ node) => mark && node.scrollIntoView({ block: "nearest", inline: "nearest" });
  return h(
    "g.node",
    { key: `${id} ${mark}`, mounted, "data-mark": mark, "data-terminal": isTerminal },
    h("rect", { ...box, rx: isTerminal ? NODE_HEIGHT / 2 : 7 }),
    h("text", { x, y }, nodeLabel(id)),
  );
}

/** @param {Route} route */
function edgeView({ edge, vertices }) {
  const [source, afterSource] = vertices;
  const [target, beforeTarget] = vertices.toReversed();
  if (!source || !target) return null;
  const props = { "data-conditional": Boolean(edge.conditional) };
  if (!afterSource || !beforeTarget) return h("g.edge", props, loopView(source));

  const start = anchorPoint(source, afterSource);
  const tip = anchorPoint(target, beforeTarget);
  const direction = Math.sign(target.y - source.y);
  const end = { x: tip.x, y: tip.y - direction * ARROW_LENGTH };
  let line = `M${start.x} ${start.y}`;
  let from = start;
  // Every second vertex lies in a layer of nodes. The line is straight there, so that it does not cross a node's
  // corner.
  const bends = vertices.slice(1, -1).flatMap(({ x, y }, index) => {
    const offsets = index % 2 ? [-direction, direction] : [0];
    return offsets.map((offset) => ({ x, y: y + (offset * NODE_HEIGHT) / 2 }));
  });
  for (const to of [...bends, end]) {
    const middle = (from.y + to.y) / 2;
    line += `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
    from = to;
  }
  return h(
    "g.edge",
    props,
    h("path", { d: line }),
    h("path.arrow", { d: `M${tip.x} ${tip.y}L${end.x - 4} ${end.y}h8z` }),
    edgeLabel(edge) && h("text", { x: afterSource.x, y: afterSource.y }, edgeLabel(edge)),
  );
}

/**
 * Where an edge meets a node: on its top or bottom, and towards the side that the edge comes from.
 * @param {Vertex} node
 * @param {Vertex} neighbour
 */
function anchorPoint(node, neighbour) {
  const maxOffset = node.width / 2 - NODE_PADDING;
  const offset = Math.max(-maxOffset, Math.min(maxOffset, neighbour.x - node.x));
  return { x: node.x + offset, y: node.y + (Math.sign(neighbour.y - node.y) * NODE_HEIGHT) / 2 };
}

/** @param {Vertex} node */
function loopView({ x, y, width }) {
  const right = x + width / 2;
  const far = right + LOOP_WIDTH;
  return [
    h("path", { d: `M${right} ${y + 8}C${far} ${y + 14} ${far} ${y - 8} ${right + ARROW_LENGTH} ${y - 8}` }),
    h("path.arrow", { d: `M${right} ${y - 8}l${ARROW_LENGTH} -4v8z` }),
  ];
}
