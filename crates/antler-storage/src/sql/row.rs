//! Reads our types from columns.

use std::borrow::Cow;

use antler_protocol::{Owner, Timestamp, json};
use rusqlite::types::FromSql;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use sqlx::error::UnexpectedNullError;
use sqlx::postgres::PgRow;
use sqlx::{Decode, Postgres, Row as _, Type};
use uuid::Uuid;

use super::argument::unescape_nul;
use crate::sqlite::OwnedRow;
use crate::{Result, StorageError};

/// A row from either database. The methods that end in `_or_null` read nullable columns.
pub(crate) enum Row {
    Sqlite(OwnedRow),
    Postgres(PgRow),
}

impl Row {
    /// Reads a column of any type except text. Use [`Self::text`] for text, because it must be unescaped.
    pub(crate) fn get<'r, T>(&'r self, column: &str) -> Result<T>
    where
        T: Decode<'r, Postgres> + Type<Postgres> + FromSql,
    {
        Ok(match self {
            Self::Sqlite(row) => T::column_result(row.value(column)?).map_err(|error| undecodable(column, error))?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub(crate) fn bytes_or_null(&self, column: &str) -> Result<Option<&[u8]>> {
        Ok(match self {
            Self::Sqlite(row) => row
                .value(column)?
                .as_bytes_or_null()
                .map_err(|error| undecodable(column, error))?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub(crate) fn bytes(&self, column: &str) -> Result<&[u8]> {
        required(column, self.bytes_or_null(column)?)
    }

    /// Reads text as it is stored, which on PostgreSQL is escaped.
    fn stored_text(&self, column: &str) -> Result<Option<&str>> {
        Ok(match self {
            Self::Sqlite(row) => row
                .value(column)?
                .as_str_or_null()
                .map_err(|error| undecodable(column, error))?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub(crate) fn text_or_null(&self, column: &str) -> Result<Option<Cow<'_, str>>> {
        let text = self.stored_text(column)?;
        Ok(text.map(|text| {
            if matches!(self, Self::Postgres(_)) {
                unescape_nul(text)
            } else {
                text.into()
            }
        }))
    }

    pub(crate) fn text(&self, column: &str) -> Result<Cow<'_, str>> {
        required(column, self.text_or_null(column)?)
    }

    /// Reads an unsigned integer, which is stored as signed because PostgreSQL has no unsigned types.
    pub(crate) fn unsigned<T: TryFrom<i64, Error = std::num::TryFromIntError>>(&self, column: &str) -> Result<T> {
        T::try_from(self.get(column)?).map_err(|error| undecodable(column, error))
    }

    pub(crate) fn id_or_null<T>(&self, column: &str, wrap: fn(Uuid) -> T) -> Result<Option<T>> {
        Ok(self.get::<Option<Uuid>>(column)?.map(wrap))
    }

    pub(crate) fn id<T>(&self, column: &str, wrap: fn(Uuid) -> T) -> Result<T> {
        self.get(column).map(wrap)
    }

    pub(crate) fn time_or_null(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.get::<Option<i64>>(column)?.map(Timestamp::from_micros))
    }

    pub(crate) fn time(&self, column: &str) -> Result<Timestamp> {
        self.get(column).map(Timestamp::from_micros)
    }

    pub(crate) fn owner(&self) -> Result<Owner> {
        Ok(Owner::named(&self.text("owner")?))
    }

    pub(crate) fn variant_or_null<T: DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        let name = self
            .stored_text(column)?
            .map(StrDeserializer::<serde::de::value::Error>::new);
        name.map(T::deserialize)
            .transpose()
            .map_err(|error| undecodable(column, error))
    }

    pub(crate) fn variant<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        required(column, self.variant_or_null(column)?)
    }

    pub(crate) fn json_or_null<T: DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        let text = self.stored_text(column)?;
        text.map(json::from_stored)
            .transpose()
            .map_err(|error| undecodable(column, error))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        required(column, self.json_or_null(column)?)
    }
}

fn required<T>(column: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| undecodable(column, UnexpectedNullError))
}

fn undecodable(column: &str, error: impl std::error::Error + Send + Sync + 'static) -> StorageError {
    sqlx::Error::ColumnDecode {
        index: column.to_owned(),
        source: Box::new(error),
    }
    .into()
}
