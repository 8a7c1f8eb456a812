// Places a graph's nodes in layers from top to bottom, and routes its edges between them, by Sugiyama's method.

/**
 * @typedef {object} Vertex A node, or a point that an edge passes through.
 * @property {number} x Its centre.
 * @property {number} y
 * @property {number} width
 * @property {Vertex[]} above Its neighbours in the previous layer.
 * @property {Vertex[]} below
 *
 * @typedef {GraphDrawing["edges"][number]} Edge
 * @typedef {{edge: Edge, vertices: Vertex[]}} Route The vertices from the edge's source to its target.
 */

export const START = "__start__";
export const END = "__end__";

export const NODE_HEIGHT = 32;
/** Nodes occupy every second layer. The layers between them keep parallel edges apart, and hold the edges' labels. */
const LAYER_HEIGHT = 38;
const GAP = 22;
/** Leaves room for an edge from a node to itself. */
const MARGIN = 32;
const SWEEPS = 4;

/**
 * @param {GraphDrawing} drawing
 * @param {(id: string) => number} nodeWidth
 * @param {(edge: Edge) => number} labelWidth
 */
export function layOut(drawing, nodeWidth, labelWidth) {
  const ranks = rankNodes(drawing);
  /** @type {Vertex[][]} */
  const layers = [];
  /** @param {number} layer @param {number} width */
  const addVertex = (layer, width) => {
    /** @type {Vertex} */
    const vertex = { x: 0, y: MARGIN + layer * LAYER_HEIGHT, width, above: [], below: [] };
    while (layers.length <= layer) layers.push([]);
    layers[layer]?.push(vertex);
    return vertex;
  };
  const layerOf = (/** @type {string} */ id) => 2 * (ranks.get(id) ?? 0);
  const nodes = new Map(drawing.nodes.map(({ id }) => [id, addVertex(layerOf(id), nodeWidth(id))]));

  /** @type {Route[]} */
  const routes = [];
  for (const edge of drawing.edges) {
    const source = nodes.get(edge.source);
    const target = nodes.get(edge.target);
    if (!source || !target) continue;
    // The step is 1 for an edge that points down, -1 for one that points up, and 0 for one from a node to itself.
    const step = Math.sign(target.y - source.y);
    const vertices = [source];
    for (let layer = layerOf(edge.source) + step; layer !== layerOf(edge.target); layer += step) {
      const holdsLabel = vertices.length === 1;
      vertices.push(addVertex(layer, holdsLabel ? labelWidth(edge) : 0));
    }
    if (step) vertices.push(target);
    connect(step < 0 ? vertices.toReversed() : vertices);
    routes.push({ edge, vertices });
  }

  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of layers.toReversed()) arrange(layer, "below");
    for (const layer of layers) arrange(layer, "above");
  }
  const all = layers.flat();
  const left = Math.min(...all.map((it) => it.x - it.width / 2));
  for (const vertex of all) vertex.x += MARGIN - left;
  const width = Math.max(0, ...all.map((it) => it.x + it.width / 2)) + MARGIN;
  const height = Math.max(0, ...all.map((it) => it.y)) + MARGIN;
  return { nodes, routes, width, height };
}

/**
 * Ranks each node by the longest path to it. An edge that closes a cycle is ignored, and so points upwards.
 * @param {GraphDrawing} drawing
 */
function rankNodes({ nodes, edges }) {
  const outgoing = Map.groupBy(edges, (edge) => edge.source);
  /** @type {string[]} The nodes in topological order, without `END`, which is ranked below all of them. */
  const order = [];
  const seen = new Set([END]);
  /** @param {string} id */
  const visit = (id) => {
    if (seen.has(id)) return;
    seen.add(id);
    for (const { target } of outgoing.get(id) ?? []) visit(target);
    order.unshift(id);
  };
  for (const id of [START, ...nodes.map((node) => node.id)]) visit(id);

  const ranks = new Map(order.map((id) => [id, 0]));
  for (const [index, id] of order.entries()) {
    for (const { target } of outgoing.get(id) ?? []) {
      const isForwardEdge = order.indexOf(target) > index;
      const rankBelowSource = (ranks.get(id) ?? 0) + 1;
      if (isForwardEdge) ranks.set(target, Math.max(ranks.get(target) ?? 0, rankBelowSource));
    }
  }
  return ranks.set(END, Math.max(...ranks.values()) + 1);
}

/** @param {Vertex[]} vertices From top to bottom. */
function connect(vertices) {
  for (const [index, lower] of vertices.entries()) {
    const upper = vertices[index - 1];
    if (!upper) continue;
    upper.below.push(lower);
    lower.above.push(upper);
  }
}

/**
 * Moves each vertex towards the mean position of its neighbours on one side. That also reorders the layer, which
 * removes most crossings.
 * @param {Vertex[]} layer
 * @param {"above" | "below"} side
 */
function arrange(layer, side) {
  for (const vertex of layer) {
    if (vertex[side].length) vertex.x = mean(vertex[side].map((it) => it.x));
  }
  layer.sort((a, b) => a.x - b.x);
  const targetCentre = mean(layer.map((it) => it.x));
  let minLeft = Number.NEGATIVE_INFINITY;
  for (const vertex of layer) {
    vertex.x = Math.max(vertex.x, minLeft + vertex.width / 2);
    minLeft = vertex.x + vertex.width / 2 + GAP;
  }
  // Overlapping vertices were pushed to the right, so the layer is centred again.
  const drift = mean(layer.map((it) => it.x)) - targetCentre;
  for (const vertex of layer) vertex.x -= drift;
}

/** @param {number[]} numbers */
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
