//! Translates the key names and values that other MCP clients use in a server's entry into Antler's own.

use serde_json::Value;

use super::Object;

/// The accepted names for the key that holds the servers.
const SERVERS_KEYS: [&str; 3] = [super::SERVERS, "mcp_servers", "servers"];
const RENAMED_KEYS: [(&str, &str); 5] = [
    ("transport", "type"),
    ("transportType", "type"),
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("environment", "env"),
];

/// The key under which `file` lists its servers.
pub(super) fn servers_key(file: &Object) -> &'static str {
    SERVERS_KEYS
        .into_iter()
        .find(|key| file.contains_key(*key))
        .unwrap_or(super::SERVERS)
}

pub(super) fn canonical(entry: &Value) -> Value {
    let Some(mut fields) = entry.as_object().cloned() else {
        return entry.clone();
    };
    for (alias, key) in RENAMED_KEYS {
        if let Some(value) = fields.shift_remove(alias)
            && fields.get(key).is_none_or(Value::is_null)
        {
            fields.insert(key.into(), value);
        }
    }
    if fields
        .shift_remove("disabled")
        .is_some_and(|disabled| disabled == true || disabled == "true")
    {
        fields.insert("enabled".into(), false.into());
    }
    if let Some(Value::Array(words)) = fields.get("command").cloned()
        && let Some((program, args)) = words.split_first()
    {
        let more_args = fields.get("args").and_then(Value::as_array).into_iter().flatten();
        let args: Value = args.iter().chain(more_args).cloned().collect();
        fields.extend([("command".into(), program.clone()), ("args".into(), args)]);
    }
    if let Some(Value::String(kind)) = fields.get_mut("type") {
        match kind.to_lowercase().replace(['-', '_'], "").as_str() {
            "http" | "streamablehttp" | "remote" => *kind = "http".into(),
            "stdio" | "local" => *kind = "stdio".into(),
            "sse" => *kind = "sse".into(),
            _ => {}
        }
    }
    fields.into()
}
