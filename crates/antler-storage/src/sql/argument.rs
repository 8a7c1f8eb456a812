//! Converts our types to SQL parameters.

use std::borrow::Cow;

use antler_protocol::{Owner, Timestamp, json};
use rusqlite::ToSql;
use rusqlite::types::ToSqlOutput;
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use uuid::Uuid;

/// A parameter's value. Even a null has a type, because a prepared PostgreSQL statement keeps the parameter types that
/// it was first run with.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Argument {
    Integer(Option<i64>),
    Boolean(Option<bool>),
    Id(Option<Uuid>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Integers(Vec<i64>),
    Ids(Vec<Uuid>),
}

impl Argument {
    /// The approximate size in bytes.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(Some(text)) => text.len(),
            Self::Bytes(Some(bytes)) => bytes.len(),
            _ => size_of::<Self>(),
        }
    }
}

macro_rules! arguments {
    ($($type:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl From<Option<$type>> for Argument {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$type> for Argument {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )*};
}

arguments! {
    i64 => Integer(i64::from),
    u32 => Integer(i64::from),
    Timestamp => Integer(Timestamp::as_micros),
    bool => Boolean(bool::from),
    Uuid => Id(Uuid::from),
    String => Text(String::from),
    &str => Text(String::from),
    &Owner => Text(|owner| owner.name().to_owned()),
    Vec<u8> => Bytes(Vec::from),
}

impl From<Vec<i64>> for Argument {
    fn from(values: Vec<i64>) -> Self {
        Self::Integers(values)
    }
}

impl From<Vec<Uuid>> for Argument {
    fn from(ids: Vec<Uuid>) -> Self {
        Self::Ids(ids)
    }
}

impl ToSql for Argument {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Integer(value) => value.to_sql(),
            Self::Boolean(value) => value.to_sql(),
            Self::Id(value) => value.to_sql(),
            Self::Text(value) => value.to_sql(),
            Self::Bytes(value) => value.to_sql(),
            Self::Integers(values) => Ok(json::to_text(values).into()),
            Self::Ids(ids) => Ok(json::to_text(ids).into()),
        }
    }
}

type PostgresQuery = Query<'static, Postgres, PgArguments>;

pub(super) fn bind_for_postgres(query: PostgresQuery, argument: Argument) -> PostgresQuery {
    match argument {
        Argument::Integer(value) => query.bind(value),
        Argument::Boolean(value) => query.bind(value),
        Argument::Id(value) => query.bind(value),
        Argument::Text(value) => query.bind(value.map(escape_nul)),
        Argument::Bytes(value) => query.bind(value),
        Argument::Integers(values) => query.bind(values),
        Argument::Ids(ids) => query.bind(ids),
    }
}

/// Escapes U+0000, which a name or key may contain but PostgreSQL's text cannot. U+0001 is the escape character: it is
/// followed by the digit `0` for U+0000, and by `1` for itself. JSON text contains neither control character, so it is
/// unaffected.
fn escape_nul(text: String) -> String {
    if text.contains('\0') || text.contains('\x01') {
        return text.replace('\x01', "\x011").replace('\0', "\x010");
    }
    text
}

pub(super) fn unescape_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\x01') {
        text.replace("\x010", "\0").replace("\x011", "\x01").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_round_trips_any_text() {
        for text in [
            "plain",
            "a\0b",
            "\x01",
            "\x010",
            "\x011",
            "\x01\0",
            "\x001",
            "\x01\x0101\0\0",
        ] {
            let escaped = escape_nul(text.to_owned());
            assert!(!escaped.contains('\0'));
            assert_eq!(unescape_nul(&escaped), text);
        }
    }
}
