//! Rewrites tool schemas into a form that providers accept.
//!
//! A provider refuses a whole request if it rejects one schema, and MCP servers send any valid JSON Schema, or an
//! invalid one. The tool still checks its own arguments, so a schema may become more permissive here, but never
//! stricter.

use std::num::NonZeroUsize;
use std::sync::Arc;

use antler_protocol::{JsonObject, json};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::ToolSpec;

const MAX_CACHED_SCHEMAS: NonZeroUsize = NonZeroUsize::new(1024).expect("it is not zero");
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Keywords whose value is an object of schemas.
const SCHEMA_MAPS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// Keywords that OpenAI or Anthropic refuse at the root of a schema. They are dropped, because unlike [`COMBINATORS`]
/// they cannot be merged into the root's properties.
const REFUSED_AT_ROOT: [&str; 6] = ["enum", "const", "not", "if", "then", "else"];
/// Bounds the work on a schema whose root refers to itself.
const MAX_MERGED_SCHEMAS: usize = 256;

/// Caches the portable form of each tool, keyed by its schema's text, since every request repeats the same schemas. The
/// value is `None` for a schema that is already portable.
pub(crate) struct SchemaCache(Mutex<LruCache<Box<str>, Option<Arc<ToolSpec>>>>);

impl Default for SchemaCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CACHED_SCHEMAS)))
    }
}

impl SchemaCache {
    /// Returns the tool with a schema that every known provider accepts.
    pub(crate) fn portable(&self, tool: &Arc<ToolSpec>) -> Arc<ToolSpec> {
        let with_schema = |parameters| {
            Arc::new(ToolSpec {
                name: tool.name.clone(),
                description: tool.description.clone(),
                parameters,
            })
        };
        let text = tool.parameters.get();
        let cached = self.0.lock().get(text).cloned();
        let rewritten = cached.unwrap_or_else(|| {
            let original = serde_json::from_str(text).unwrap_or_default();
            let schema = portable(&original);
            let rewritten = (schema != original).then(|| with_schema(json::to_raw(&schema)));
            self.0.lock().put(text.into(), rewritten.clone());
            rewritten
        });
        match rewritten {
            None => tool.clone(),
            Some(same_tool) if same_tool.name == tool.name && same_tool.description == tool.description => same_tool,
            Some(other_tool) => with_schema(other_tool.parameters.clone()),
        }
    }
}

/// The last resort for a tool whose portable schema was refused: only the names and types of its arguments remain in
/// the schema, and the model reads the rest in the description.
pub(crate) fn simplified(tool: &ToolSpec) -> Arc<ToolSpec> {
    let schema: Value = serde_json::from_str(tool.parameters.get()).unwrap_or_default();
    let is_accepted_name = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let only_type = |property: &Value| match property["type"].as_str() {
        Some("array") => json!({"type": "array", "items": {}}),
        Some(kind @ ("string" | "number" | "integer" | "boolean" | "object")) => json!({"type": kind}),
        _ => json!({}),
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties = properties.filter(|(name, _)| is_accepted_name(name));
    let properties: JsonObject = properties
        .map(|(name, property)| (name.clone(), only_type(property)))
        .collect();
    Arc::new(ToolSpec {
        name: tool.name.clone(),
        description: format!(
            "{}\n\nIts arguments follow this JSON Schema: {schema}",
            tool.description
        ),
        parameters: json::to_raw(&json!({"type": "object", "properties": properties})),
    })
}

fn portable(original: &Value) -> Value {
    let mut budget = MAX_MERGED_SCHEMAS;
    let mut root = merge_alternatives(original, original, &mut budget);
    root.retain(|keyword, _| !REFUSED_AT_ROOT.contains(&keyword.as_str()));
    root.insert("type".into(), "object".into());
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), json!({}));
    }
    let mut root = Value::Object(root);
    normalize(&mut root);
    root
}

/// Replaces a schema's `$ref`, `allOf`, `anyOf` and `oneOf` with one object that has the properties of them all.
fn merge_alternatives(schema: &Value, document: &Value, budget: &mut usize) -> JsonObject {
    if *budget == 0 {
        return JsonObject::new();
    }
    let Some(mut merged) = schema.as_object().cloned() else {
        return JsonObject::new();
    };
    *budget -= 1;
    let reference = merged.shift_remove("$ref");
    if let Some(target) = reference.and_then(|path| document.pointer(path.as_str()?.strip_prefix('#')?)) {
        let target = merge_alternatives(target, document, budget);
        add_required(&mut merged, required(&target));
        add_properties(&mut merged, &target, Conflict::Combine);
    }
    for combinator in COMBINATORS {
        let Some(Value::Array(parts)) = merged.shift_remove(combinator) else {
            continue;
        };
        let parts: Vec<_> = parts
            .iter()
            .map(|part| merge_alternatives(part, document, budget))
            .collect();
        let conflict = if combinator == "allOf" {
            Conflict::Combine
        } else {
            Conflict::AllowEither
        };
        let requirements: Vec<_> = parts.iter().map(required).collect();
        let mut always_required = requirements.concat();
        if conflict == Conflict::AllowEither && !parts.is_empty() {
            always_required.retain(|name| requirements.iter().all(|names| names.contains(name)));
            // `always_required` has each shared name once for every alternative.
            let shared_count = always_required.len() / parts.len();
            let each_requires_more = requirements.iter().all(|names| names.len() > shared_count);
            if each_requires_more {
                let options: Vec<_> = requirements.iter().map(|names| names.join(" and ")).collect();
                append_description(&mut merged, &format!("Requires {}.", options.join(", or ")));
            }
        }
        add_required(&mut merged, always_required);
        parts
            .iter()
            .for_each(|part| add_properties(&mut merged, part, conflict));
    }
    merged
}

/// What to do when two merged schemas have a property of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Conflict {
    Combine,
    AllowEither,
}

fn add_properties(target: &mut JsonObject, source: &JsonObject, conflict: Conflict) {
    let Some(Value::Object(added)) = source.get("properties") else {
        return;
    };
    let Value::Object(properties) = target.entry("properties").or_insert(json!({})) else {
        return;
    };
    for (name, schema) in added {
        match (properties.get_mut(name), conflict) {
            (None, _) => drop(properties.insert(name.clone(), schema.clone())),
            (Some(known), _) if known == schema => {}
            (Some(known), Conflict::AllowEither) => match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(options) if options.contains(schema) => {}
                Some(options) => options.push(schema.clone()),
                None => *known = json!({"anyOf": [known, schema]}),
            },
            (Some(Value::Object(known)), Conflict::Combine) => {
                known.extend(schema.as_object().cloned().unwrap_or_default());
            }
            (Some(_), Conflict::Combine) => {}
        }
    }
}

fn required(schema: &JsonObject) -> Vec<String> {
    let names = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn add_required(schema: &mut JsonObject, added: Vec<String>) {
    let mut names = required(schema);
    for name in added {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if !names.is_empty() {
        schema.insert("required".into(), names.into());
    }
}

fn append_description(schema: &mut JsonObject, sentence: &str) {
    let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    schema.insert(
        "description".into(),
        format!("{description} {sentence}").trim_start().into(),
    );
}

/// Rewrites, at every depth of the schema, the constructs that some provider refuses.
fn normalize(schema: &mut Value) {
    let Value::Object(fields) = schema else {
        *schema = json!({});
        return;
    };
    fields.shift_remove("$schema");
    replace_type_list(fields);
    if let Some(Value::Array(tuple)) = fields.get("items") {
        let items = if tuple.is_empty() {
            json!({})
        } else {
            json!({"anyOf": tuple})
        };
        fields.insert("items".into(), items);
    }
    if fields.get("type").is_some_and(|kind| kind == "array") {
        fields.entry("items").or_insert(json!({}));
    }
    // Two common mistakes are removed: a `required` that is not a list, and names in it that `properties` lacks.
    let declared = fields
        .get("properties")
        .and_then(Value::as_object)
        .map(|all| Vec::from_iter(all.keys().cloned()));
    match fields.get_mut("required") {
        Some(Value::Array(names)) => {
            names.retain(|name| {
                declared
                    .as_ref()
                    .is_none_or(|declared| declared.iter().any(|known| name == known))
            });
        }
        _ => drop(fields.shift_remove("required")),
    }
    for (keyword, value) in fields {
        match value {
            Value::Object(schemas) if SCHEMA_MAPS.contains(&keyword.as_str()) => {
                schemas.values_mut().for_each(normalize)
            }
            Value::Array(schemas) if COMBINATORS.contains(&keyword.as_str()) || keyword == "prefixItems" => {
                schemas.iter_mut().for_each(normalize);
            }
            Value::Object(_) if keyword == "additionalProperties" => normalize(value),
            _ if keyword == "items" => normalize(value),
            _ => {}
        }
    }
}

/// Replaces a list of types with one type or an `anyOf`, because Gemini takes a single `type`. Gemini also has no type
/// for null, so the description says that null is allowed.
fn replace_type_list(schema: &mut JsonObject) {
    let Some(Value::Array(types)) = schema.get("type") else {
        return;
    };
    let (nulls, types): (Vec<_>, Vec<_>) = types.iter().cloned().partition(|kind| kind == "null");
    if let [only] = &types[..] {
        schema.insert("type".into(), only.clone());
    } else {
        schema.shift_remove("type");
        let items = schema.get("items").cloned().unwrap_or(json!({}));
        let option = |kind| {
            if kind == "array" {
                json!({"type": kind, "items": items})
            } else {
                json!({"type": kind})
            }
        };
        if !types.is_empty() {
            schema.entry("anyOf").or_insert(types.into_iter().map(option).collect());
        }
    }
    if !nulls.is_empty() {
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        append_description(schema, "May be null.");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(properties: Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    #[test]
    fn the_top_of_a_schema_becomes_a_plain_object() {
        let text = json!({"type": "string"});
        let by_id = json!({"properties": {"id": text, "kind": {"const": "a"}}, "required": ["kind", "id"]});
        let by_url = json!({"properties": {"url": text, "kind": {"const": "b"}}, "required": ["kind", "url"]});
        for (original, expected) in [
            (json!(true), object(json!({}))),
            (
                json!({"$schema": "draft", "type": ["object", "null"], "not": {}}),
                object(json!({})),
            ),
            (json!({"$ref": "#"}), object(json!({}))),
            (json!({"anyOf": []}), object(json!({}))),
            (
                json!({"anyOf": [by_id, {"$ref": "#/$defs/url"}], "$defs": {"url": by_url}}),
                json!({
                    "type": "object",
                    "description": "Requires kind and id, or kind and url.",
                    "properties": {"id": text, "kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "url": text},
                    "required": ["kind"],
                    "$defs": {"url": by_url},
                }),
            ),
            (
                json!({"allOf": [{"properties": {"id": text}}, {"required": ["id", "ghost"]}]}),
                json!({"type": "object", "properties": {"id": text}, "required": ["id"]}),
            ),
        ] {
            assert_eq!(portable(&original), expected, "{original}");
        }
    }

    #[test]
    fn a_property_is_rewritten_at_any_depth() {
        for (original, expected) in [
            (json!({"type": "array"}), json!({"type": "array", "items": {}})),
            (
                json!({"type": ["array", "null"]}),
                json!({"type": "array", "items": {}, "description": "May be null."}),
            ),
            (
                json!({"type": ["string", "number"]}),
                json!({"anyOf": [{"type": "string"}, {"type": "number"}]}),
            ),
            (
                json!({"type": "array", "items": [true]}),
                json!({"type": "array", "items": {"anyOf": [{}]}}),
            ),
            (json!({"type": "string", "required": true}), json!({"type": "string"})),
            (
                json!({"default": {"type": ["kept"]}}),
                json!({"default": {"type": ["kept"]}}),
            ),
        ] {
            // A property may have the name of a keyword.
            let nested = |schema: &Value| object(json!({"type": {"anyOf": [object(json!({"items": schema}))]}}));
            assert_eq!(portable(&nested(&original)), nested(&expected), "{original}");
        }
    }

    #[test]
    fn a_simplified_tool_keeps_its_schema_in_its_description() {
        let schema = object(json!({"when": {"type": "string", "format": "moon-phase"}, "$filter": {}}));
        let tool = simplified(&ToolSpec {
            name: "f".into(),
            description: "F".into(),
            parameters: json::to_raw(&schema),
        });
        assert_eq!(
            tool.parameters.get(),
            object(json!({"when": {"type": "string"}})).to_string()
        );
        assert!(tool.description.contains("moon-phase") && tool.description.contains("$filter"));
    }

    #[test]
    fn tools_with_the_same_schema_keep_their_names_and_descriptions() {
        let cache = SchemaCache::default();
        let schema = json!({"type": "object", "properties": {"n": {"type": ["integer", "null"]}}});
        for (name, description) in [("add", "Adds."), ("sub", "Adds."), ("add", "Sums."), ("add", "Adds.")] {
            let tool = cache.portable(&Arc::new(ToolSpec {
                name: name.into(),
                description: description.into(),
                parameters: json::to_raw(&schema),
            }));
            assert_eq!((&*tool.name, &*tool.description), (name, description));
            assert_eq!(json::to_value(&tool.parameters)["properties"]["n"]["type"], "integer");
        }
    }
}
