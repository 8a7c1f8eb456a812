//! Turns LangGraph's MessagePack into JSON. A Python object becomes the data that it was built from.

use rmpv::Value as Packed;
use serde_json::Value;

/// MessagePack extension types up to this one encode a Python object as `[module, class, data, …]`. For a LangChain
/// message, `data` is a map of its fields.
const LAST_OBJECT_EXTENSION: i8 = 5;
const OBJECT_DATA_INDEX: usize = 2;
/// This extension type holds a full snapshot of a `DeltaChannel`. Between snapshots, LangGraph stores only the
/// channel's updates.
const SNAPSHOT_EXTENSION: i8 = 7;
const MAX_DEPTH: usize = 128;

pub(super) fn decode(bytes: &[u8]) -> Result<Value, String> {
    decode_at(bytes, 0)
}

fn decode_at(mut bytes: &[u8], depth: usize) -> Result<Value, String> {
    to_json(
        rmpv::decode::read_value(&mut bytes).map_err(|error| error.to_string())?,
        depth,
    )
}

fn to_json(packed: Packed, depth: usize) -> Result<Value, String> {
    if depth > MAX_DEPTH {
        return Err(format!("it is nested more than {MAX_DEPTH} deep"));
    }
    let nested = |packed| to_json(packed, depth + 1);
    Ok(match packed {
        Packed::Nil => Value::Null,
        Packed::Boolean(flag) => flag.into(),
        Packed::Integer(number) => number.as_i64().map_or_else(|| number.as_u64().into(), Value::from),
        Packed::F32(number) => number.into(),
        Packed::F64(number) => number.into(),
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Packed::Binary(bytes) => String::from_utf8_lossy(&bytes).into(),
        Packed::Array(items) => items.into_iter().map(nested).collect::<Result<_, _>>()?,
        Packed::Map(entries) => {
            let entries = entries.into_iter().map(|(key, value)| {
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                Ok((key, nested(value)?))
            });
            Value::Object(entries.collect::<Result<_, String>>()?)
        }
        Packed::Ext(0..=LAST_OBJECT_EXTENSION, bytes) => {
            let mut object = decode_at(&bytes, depth + 1)?;
            object.get_mut(OBJECT_DATA_INDEX).map(Value::take).unwrap_or_default()
        }
        Packed::Ext(SNAPSHOT_EXTENSION, bytes) => decode_at(&bytes, depth + 1)?,
        Packed::Ext(code, _) => return Err(format!("it holds a value of the unknown extension type {code}")),
    })
}
