// An editor for an object: a form generated from its JSON Schema, or raw JSON. Empty fields are omitted.

import { h } from "../ui/dom.js";
import { bind, Draft } from "../ui/draft.js";
import { isObject, parseJson } from "../ui/json.js";
import { button, field, submitOnEnter } from "../ui/widgets.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {"message" | "text" | "number" | "choice" | "json"} kind
 * @property {JsonSchema} schema
 */

const PLACEHOLDERS = new Map([
  ["array", "[…]"],
  ["object", "{…}"],
]);

export class SchemaForm {
  #label;
  /** @type {Field[]} */
  #fields;
  /** The text of each field, by its name. */
  #texts;
  /** The draft of the JSON editor: `json` holds its text, and `mode` is "json" while that editor is shown. */
  #raw;

  /** @param {string} label @param {string} draftKey @param {JsonSchema | null} schema */
  constructor(label, draftKey, schema) {
    this.#label = label;
    this.#texts = Draft.of(`${draftKey}.fields`);
    this.#raw = Draft.of(`${draftKey}.raw`);
    const definitions = schema?.$defs ?? {};
    this.#fields = Object.entries(resolve(schema ?? {}, definitions).properties ?? {}).map(([name, property]) => {
      const resolved = resolve(property, definitions);
      return { name, kind: kindOf(name, resolved), schema: resolved };
    });
  }

  get hasFields() {
    return this.#fields.length > 0;
  }

  get #isJson() {
    return !this.hasFields || this.#raw.values.mode === "json";
  }

  /** @returns {unknown} */
  get value() {
    if (this.#isJson) return parseJson(this.#label, this.#raw.values.json?.trim() || "{}");
    const entries = this.#fields.flatMap((it) => {
      const text = this.#texts.values[it.name];
      return text ? [[it.name, toValue(it, text)]] : [];
    });
    return Object.fromEntries(entries);
  }

  /** Shows the value in the form if the form can represent it, and otherwise as JSON. */
  set value(value) {
    const texts = this.#textsOf(value);
    this.clear();
    this.#raw.update(texts ? { mode: undefined } : { mode: "json", json: JSON.stringify(value, null, 2) });
    if (texts) this.#texts.update(texts);
  }

  clear() {
    this.#texts.clear();
    this.#raw.update({ json: undefined });
  }

  view() {
    if (!this.#isJson) return this.#fields.map((it) => this.#fieldView(it));
    const props = { ...bind(this.#raw, "json"), placeholder: "{…}", spellcheck: "false" };
    return field(`${this.#label}, as JSON`, h("textarea.code", props));
  }

  /** The button that switches between the form and JSON, and converts what was entered. */
  modeButton() {
    const props = { class: "chip", "aria-pressed": this.#isJson, "aria-label": `${this.#label} in JSON` };
    return this.hasFields && button("JSON", () => this.#switchMode(), props);
  }

  #switchMode() {
    const { value } = this;
    if (!this.#isJson) return this.#raw.update({ mode: "json", json: JSON.stringify(value, null, 2) });
    if (!this.#textsOf(value)) throw new Error("The form cannot hold this JSON. Send it as it is, or change it.");
    this.value = value;
  }

  /**
   * The text of each field for a value, or undefined if the form cannot represent all of the value.
   * @param {unknown} value
   * @returns {Record<string, string> | undefined}
   */
  #textsOf(value) {
    if (!isObject(value) || !this.hasFields) return undefined;
    const entries = Object.entries(value).map(([name, inner]) => {
      const found = this.#fields.find((it) => it.name === name);
      return [name, found && toText(found, inner)];
    });
    return entries.every(([, text]) => text) ? Object.fromEntries(entries) : undefined;
  }

  /** @param {Field} it */
  #fieldView({ name, kind, schema }) {
    const defaultValue = schema.default ?? undefined;
    const placeholder = typeof defaultValue === "string" ? defaultValue : JSON.stringify(defaultValue);
    const props = { ...bind(this.#texts, name), placeholder };
    const controls = {
      message: () => h("textarea", { ...props, placeholder: "A message from the user", onkeydown: submitOnEnter }),
      text: () => h("textarea", { ...props, onkeydown: submitOnEnter }),
      number: () => h("input", { ...props, inputmode: "decimal", autocomplete: "off" }),
      choice: () =>
        h(
          "select",
          bind(this.#texts, name),
          h("option", { value: "" }, placeholder ? `Default (${placeholder})` : "Not set"),
          choices(schema).map((choice) => h("option", { value: JSON.stringify(choice) }, String(choice))),
        ),
      json: () => {
        const example = placeholder ?? PLACEHOLDERS.get(String(schema.type)) ?? "JSON";
        return h("textarea.code", { ...props, placeholder: example, spellcheck: "false" });
      },
    };
    return field(name, controls[kind](), schema.description);
  }
}

/**
 * Resolves a `$ref`, and unwraps an optional type (an `anyOf` of one type and null).
 * @param {JsonSchema} schema
 * @param {Record<string, JsonSchema>} definitions
 * @returns {JsonSchema}
 */
function resolve(schema, definitions) {
  const { anyOf, $ref, ...otherKeywords } = schema;
  const [variant, ...others] = anyOf?.filter((it) => it.type !== "null") ?? [];
  if (variant && !others.length) return { ...resolve(variant, definitions), ...otherKeywords };
  return { ...definitions[$ref?.replace("#/$defs/", "") ?? ""], ...otherKeywords };
}

/** @param {JsonSchema} schema */
const choices = (schema) => schema.enum ?? [true, false];

/** @param {string} name @param {JsonSchema} schema @returns {Field["kind"]} */
function kindOf(name, { type, enum: values }) {
  if (name === "messages" && type === "array") return "message";
  if (values || type === "boolean") return "choice";
  if (type === "integer" || type === "number") return "number";
  return type === "string" ? "text" : "json";
}

/** @param {Field} it @param {string} text @returns {unknown} */
function toValue({ name, kind }, text) {
  if (kind === "message") return [{ type: "human", content: text }];
  if (kind === "text") return text;
  if (kind !== "number") return parseJson(name, text);
  if (!text.trim() || !Number.isFinite(Number(text))) throw new Error(`${name} must be a number, such as 1.5.`);
  return Number(text);
}

/**
 * The text that `toValue` turns into `value`, if there is one.
 * @param {Field} it
 * @param {unknown} value
 */
function toText({ kind, schema }, value) {
  if (kind === "json") return JSON.stringify(value);
  if (kind === "choice") return choices(schema).includes(value) ? JSON.stringify(value) : undefined;
  if (kind === "number") return typeof value === "number" ? String(value) : undefined;
  if (kind === "text") return typeof value === "string" ? value : undefined;
  // A message field can hold only one human message, with no keys other than `type` and `content`.
  const [message, ...others] = Array.isArray(value) ? value : [];
  const isPlain = message?.type === "human" && Object.keys(message).length === 2 && !others.length;
  return isPlain && typeof message.content === "string" ? message.content : undefined;
}
