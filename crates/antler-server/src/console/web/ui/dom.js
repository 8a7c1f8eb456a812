// A small virtual DOM. Views are functions from state to a description of elements. After any change, all views are
// called again and the page is patched to match. Strings only ever become text nodes and attribute values.

/**
 * @typedef {{tag: string, props: Props, children: Child[]}} View
 * @typedef {View | string | number | false | null | undefined | Children | (() => Child)} Child
 * @typedef {Child[]} Children
 */

/**
 * The props with a special meaning. Any other prop is an attribute or an `on…` listener.
 * @typedef {object} SpecialProps
 * @property {string} [key] Identifies the element among its siblings when they are reordered.
 * @property {unknown[]} [memo] The element is not redrawn until one of these changes or an event fires inside it.
 * @property {string} [initial] A control's value until the user changes it.
 * @property {(element: HTMLElement) => void} [mounted] Called once the element is in the page.
 * @typedef {SpecialProps & Record<string, unknown>} Props
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path", "g", "rect", "text"]);
const NOT_ATTRIBUTES = new Set(["key", "memo", "mounted"]);
/**
 * Props that are set as DOM properties: a control's `value`, and the `source` of an `antler-markdown` element. The user
 * can change a control's value, so these are compared with the element, not with the previous view.
 */
const PROPERTIES = new Set(["value", "source"]);

/** @type {WeakMap<Node, {slot: string, props: Props, hasChildren?: boolean}>} */
const nodeStates = new WeakMap();
/** @type {(() => void)[]} */
const afterRedrawCallbacks = [];
/** @type {{view: () => Child, onError: (error: unknown) => void}} */
let app;
let isScheduled = false;

/**
 * @param {string} selector A tag, with its classes after dots.
 * @param {Props | Child} [first] The props, or the first child if the element has no props.
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, first, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  const hasProps = first?.constructor === Object && !Object.hasOwn(/** @type {object} */ (first), "tag");
  const props = /** @type {Props} */ (hasProps ? first : {});
  if (classes.length) props.class = classes.join(" ");
  if (!hasProps && first !== undefined) children.unshift(/** @type {Child} */ (first));
  return { tag, props, children };
}

/**
 * @param {() => Child} view
 * @param {(error: unknown) => void} onError Receives any error that a listener throws.
 */
export function mount(view, onError) {
  app = { view, onError };
  redraw();
}

export function redraw() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    const focused = document.activeElement;
    patchChildren(document.body, [app.view]);
    // An element loses the focus when it moves among its siblings.
    if (focused instanceof HTMLElement && document.activeElement === document.body) {
      focused.focus({ preventScroll: true });
    }
    for (const callback of afterRedrawCallbacks.splice(0)) callback();
  });
}

/** @param {() => void} callback Called after the next redraw. */
export function afterRedraw(callback) {
  afterRedrawCallbacks.push(callback);
  redraw();
}

/**
 * Focuses an element after the next redraw.
 * @param {string} selector
 */
export function focusAfterRedraw(selector) {
  afterRedraw(() => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus());
}

/**
 * Runs a user's action, redraws before and after it, and reports any error.
 * @param {() => unknown} action
 */
export async function runAction(action) {
  try {
    redraw();
    await action();
  } catch (error) {
    app.onError(error);
  }
  redraw();
}

/** @param {Event} event */
function dispatch(event) {
  const element = /** @type {Element} */ (event.currentTarget);
  const listener = /** @type {((event: Event) => unknown) | undefined} */ (
    nodeStates.get(element)?.props[`on${event.type}`]
  );
  clearMemos(element);
  runAction(async () => {
    await listener?.(event);
    // A redraw while the listener was waiting has stored new memos.
    clearMemos(element);
  });
}

/** @param {Element | null} element */
function clearMemos(element) {
  for (; element; element = element.parentElement) delete nodeStates.get(element)?.props.memo;
}

/**
 * Flattens the children into `slots`. A child's slot is its path in the view, so it stays the same when siblings appear
 * or disappear.
 * @param {Child} child
 * @param {string} path
 * @param {Map<string, View | string>} slots
 */
function assignSlots(child, path, slots) {
  if (typeof child === "function") {
    assignSlots(child(), path, slots);
  } else if (Array.isArray(child)) {
    for (const [index, each] of child.entries()) {
      const key = /** @type {View | undefined} */ (each)?.props?.key;
      assignSlots(each, key === undefined ? `${path}.${index}` : `${path}#${key}`, slots);
    }
  } else if (child && typeof child === "object") {
    slots.set(`${path} ${child.tag} ${child.props.key}`, child);
  } else if (child || child === 0) {
    slots.set(path, String(child));
  }
  return slots;
}

/** @param {Element} parent @param {Child[]} children */
function patchChildren(parent, children) {
  const slots = assignSlots(children, "", new Map());
  /** @type {Map<string, Node>} */
  const reusedNodes = new Map();
  for (const node of [...parent.childNodes]) {
    const slot = nodeStates.get(node)?.slot;
    // Keep nodes that the console did not create, such as a browser extension's.
    if (slot === undefined) continue;
    if (slots.has(slot)) reusedNodes.set(slot, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [slot, view] of slots) {
    const node = reusedNodes.get(slot) ?? create(slot, view);
    if (typeof view !== "string") patch(/** @type {HTMLElement} */ (node), slot, view);
    else if (node.nodeValue !== view) node.nodeValue = view;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {string} slot @param {View | string} view @returns {Node} */
function create(slot, view) {
  const node = typeof view === "string" ? new Text() : createElement(view);
  nodeStates.set(node, { slot, props: {} });
  return node;
}

/** @param {View} view */
function createElement({ tag, props: { mounted } }) {
  const element = SVG_TAGS.has(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  if (mounted) afterRedrawCallbacks.push(() => mounted(/** @type {HTMLElement} */ (element)));
  return element;
}

/** @param {HTMLElement} element @param {string} slot @param {View} view */
function patch(element, slot, { props, children }) {
  const { props: old = {}, hasChildren } = nodeStates.get(element) ?? {};
  const { memo } = props;
  const isMemoUnchanged = memo && old.memo?.length === memo.length && old.memo.every((it, index) => it === memo[index]);
  if (isMemoUnchanged) return;
  nodeStates.set(element, { slot, props, hasChildren: children.length > 0 });
  // The children are patched if either the previous view or this one has any.
  if (hasChildren || children.length) patchChildren(element, children);
  for (const name in old) if (!(name in props)) setProp(element, name, undefined);
  for (const name in props) if (props[name] !== old[name] || PROPERTIES.has(name)) setProp(element, name, props[name]);
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function setProp(element, name, value) {
  if (NOT_ATTRIBUTES.has(name)) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
  else if (PROPERTIES.has(name)) setProperty(element, name, value ?? "");
  else if (name === "initial") setProperty(element, "defaultValue", value ?? "");
  // The Content-Security-Policy forbids the `style` attribute, but allows the property.
  else if (name === "style") element.style.cssText = String(value ?? "");
  else if (value === undefined || value === null) element.removeAttribute(name);
  else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
  else element.setAttribute(name, String(value));
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function setProperty(element, name, value) {
  // Always set an option's value: until it is set, it mirrors the option's text, which may change.
  if (Reflect.get(element, name) !== value || element.localName === "option") Reflect.set(element, name, value);
}
